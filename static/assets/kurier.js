// Improves pages that already work without it. Texts come from the markup or from Intl.
(() => {
  "use strict";
  const root = document.documentElement;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  // Writing only what differs keeps the MutationObserver below from feeding itself.
  const set = (element, property, value) => {
    if (element[property] !== value) element[property] = value;
  };

  // The server reads and prints local times in this zone.
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `kurier_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

  // Times are relative to the server's clock, so a device that is set wrong still counts down right.
  const skew = Date.parse(root.dataset.now) - Date.now();
  const locale = navigator.languages.find((tag) => tag.startsWith(root.lang)) ?? root.lang;
  const relative = new Intl.RelativeTimeFormat(locale, { numeric: "always" });
  const exact = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "long" });
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]].map(([unit, size]) => ({
    unit, size, short: new Intl.NumberFormat(locale, { style: "unit", unit }),
  }));
  const unitOf = (seconds) => units.findIndex(({ size }) => Math.abs(seconds) >= size);

  function ago(seconds) {
    if (Math.abs(seconds) < 5) return root.dataset.justNow;
    const { unit, size } = units[unitOf(seconds)];
    return relative.format(Math.round(seconds / size), unit);
  }

  function countdown(seconds, { countdown: pattern, due }) {
    if (seconds < 1) return due;
    const [large, small] = units.slice(unitOf(seconds));
    const parts = [large.short.format(Math.floor(seconds / large.size))];
    if (small) parts.push(small.short.format(Math.floor((seconds % large.size) / small.size)));
    return pattern.replace("{}", parts.join(" "));
  }

  function showTimes() {
    for (const time of all("time[datetime]")) {
      const at = Date.parse(time.dateTime);
      const seconds = (at - Date.now() - skew) / 1000;
      if ("exact" in time.dataset) {
        set(time, "textContent", exact.format(at));
        continue;
      }
      set(time, "textContent", time.dataset.countdown ? countdown(seconds, time.dataset) : ago(seconds));
      set(time, "title", exact.format(at));
    }
  }

  // A box with data-tick-all="NAME" ticks its form's boxes of that name. In the same form,
  // data-ticked shows how many are ticked, and data-needs-ticks disables a button while none is.
  const boxesOf = (master) => [...master.form.elements].filter(
    (box) => box.type === "checkbox" && box.name === master.dataset.tickAll && !box.disabled);

  function showTicks() {
    for (const master of all("[data-tick-all]")) {
      const boxes = boxesOf(master);
      const ticked = boxes.filter((box) => box.checked).length;
      master.checked = ticked > 0 && ticked === boxes.length;
      master.indeterminate = ticked > 0 && ticked < boxes.length;
      for (const count of all("[data-ticked]", master.form)) set(count, "textContent", String(ticked));
      for (const button of all("[data-needs-ticks]", master.form)) set(button, "disabled", ticked === 0);
    }
  }

  document.addEventListener("change", ({ target }) => {
    if (target.dataset.tickAll) for (const box of boxesOf(target)) box.checked = target.checked;
    if ("submitOnChange" in target.dataset) target.form.requestSubmit();
    showTicks();
  });

  // The second half of a double click would post a form again, and make a second key or link.
  const posting = new WeakSet();
  document.addEventListener("submit", (event) => {
    const button = event.submitter;
    if (!button || event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
    if (posting.has(button)) return event.preventDefault();
    posting.add(button);
    setTimeout(() => posting.delete(button), 1000);
  });

  async function copy(button) {
    const source = button.closest("[data-copyable]").querySelector("code");
    try {
      await navigator.clipboard.writeText(source.textContent);
    } catch {
      // Pages served over plain HTTP have no clipboard API.
      getSelection().selectAllChildren(source);
      if (!document.execCommand("copy")) return;
    }
    const status = document.getElementById("announcer");
    status.textContent = button.dataset.copy;
    button.classList.add("copied");
    setTimeout(() => {
      status.textContent = "";
      button.classList.remove("copied");
    }, 1500);
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-copy]");
    if (button) copy(button);
    for (const menu of all("details.menu[open]")) if (!menu.contains(target)) menu.open = false;
  });

  // Within data-rows, data-add-row adds an empty data-row, and data-remove-row removes its own.
  function addRow(rows) {
    const last = all("[data-row]", rows).at(-1);
    const row = last.cloneNode(true);
    for (const input of all("input", row)) Object.assign(input, { value: "", placeholder: input.ariaLabel });
    last.after(row);
    row.querySelector("input").focus();
  }

  document.addEventListener("click", ({ target }) => {
    const rows = target.closest("[data-rows]");
    if (target.closest("[data-add-row]")) addRow(rows);
    if (!target.closest("[data-remove-row]")) return;
    rows.querySelector("[data-add-row]").focus();
    if (all("[data-row]", rows).length === 1) addRow(rows);
    target.closest("[data-row]").remove();
  });

  document.addEventListener("keydown", ({ key }) => {
    const menu = key === "Escape" && document.querySelector("details.menu[open]");
    if (!menu) return;
    menu.open = false;
    menu.querySelector("summary").focus();
  });

  // A hidden tab does not poll.
  document.addEventListener("htmx:before:request", (event) => {
    if (document.hidden && event.detail.ctx.sourceEvent?.type === "every") event.preventDefault();
  });

  // While the server is away the page says so, and a proxy's error page never replaces a part of it.
  const showOffline = (offline) => set(document.getElementById("offline"), "hidden", !offline);
  document.addEventListener("htmx:error", () => showOffline(true));
  document.addEventListener("htmx:after:request", (event) => {
    const { response, hx, sourceEvent } = event.detail.ctx;
    const away = response.status >= 500 && (!hx.retarget || sourceEvent?.type === "every");
    showOffline(away);
    if (away) event.preventDefault();
  });

  // In a text area with data-submit-on-enter, Enter does what it does in a one-line field.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("[data-submit-on-enter]")) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });

  // A live update of data-hold-rows asks the server to hold the rows that the reader is busy with,
  // even if they have left the page: the focused and the ticked, those acted on, and those in
  // sight once the table's head has been scrolled away.
  const maxHeld = 150;
  const actedOn = [];
  const isBusy = (row) => row.matches(":focus-within, :has(:checked, .button:hover)");
  const isScrolledInto = (body) => body.getBoundingClientRect().top < 0;
  const inSight = (row) => {
    const { top, bottom } = row.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };

  document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
    const own = ctx.sourceElement.closest("[data-hold-rows] > tr");
    if (own) actedOn.unshift(own.id);
    const body = ctx.sourceElement.querySelector("[data-hold-rows]");
    if (!body) return;
    const rows = [...body.rows];
    const seen = isScrolledInto(body) ? rows.filter(inSight) : [];
    const held = new Set([...[...rows.filter(isBusy), ...seen].map((row) => row.id), ...actedOn]);
    if (held.size) ctx.request.body.set("hold", [...held].slice(0, maxHeld).join(" "));
  });

  // Not every browser keeps the reader's place when rows come or go above it.
  document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => {
    const rows = all("[data-hold-rows] > tr").filter(inSight);
    const anchors = [...rows.filter(isBusy), ...rows.filter((row) => isScrolledInto(row.parentElement))];
    ctx.places = anchors.map((row) => [row, row.getBoundingClientRect().top]);
    ctx.focusedRow = document.activeElement.closest("[data-hold-rows] > tr");
  });

  document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    const [row, top] = ctx.places?.find(([row]) => row.isConnected) ?? [];
    const shift = row ? row.getBoundingClientRect().top - top : 0;
    if (Math.abs(shift) >= 1) scrollBy(0, shift);
    // The button that had the focus may be gone.
    if (document.activeElement === document.body) ctx.focusedRow?.querySelector("a").focus({ preventScroll: true });
    // An update that began before an action would undo what the row now shows, so a new one replaces it.
    const live = ctx.target.matches?.("[data-hold-rows] > tr") && ctx.target.closest("[hx-get]");
    if (!live) return;
    htmx.trigger(live, "htmx:abort", {}, false);
    setTimeout(() => htmx.trigger(live, "every", {}, false), 400);
  });

  // A live update leaves open what the reader has opened.
  htmx.config.morphIgnore.push("open");

  const show = () => {
    showTimes();
    showTicks();
  };
  show();
  new MutationObserver(show).observe(document.body, { childList: true, characterData: true, attributeFilter: ["disabled", "datetime"], subtree: true });
  setInterval(() => document.hidden || showTimes(), 1000);
})();
