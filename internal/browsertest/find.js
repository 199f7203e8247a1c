{
  // Each function returns null for "not yet".
  ready: () => document.readyState === "complete" && !window.leaving,

  squeeze: (text) => (text ?? "").replace(/\s+/g, " ").trim(),

  best(candidates, namesOf, words) {
    const visible = candidates.filter((element) => element.checkVisibility() && !element.disabled);
    visible.sort((a, b) => !a.closest("main") - !b.closest("main"));
    const named = (test) => visible.find((element) => namesOf(element).map(this.squeeze).some(test));
    return named((name) => name === words) ?? named((name) => name.includes(words));
  },

  labels: (element) => [element.ariaLabel, ...[...(element.labels ?? [])].map((label) => label.textContent)],

  text(selector) {
    const element = this.ready() && document.querySelector(selector);
    return element ? [element.innerText] : null;
  },

  shows(text, wanted) {
    return (this.ready() && this.squeeze(document.body.innerText).includes(text) === wanted) || null;
  },

  aim(selector, containing, words) {
    if (!this.ready()) return null;
    const clickable = words ? "a[href], button, summary, [type=checkbox], [type=radio]" : "button";
    const candidates = [...document.querySelectorAll(selector)]
      .filter((scope) => scope.textContent.includes(containing))
      .flatMap((scope) => [...scope.querySelectorAll(clickable)]);
    const target = words
      ? this.best(candidates, (element) => [element.innerText, ...this.labels(element)], words)
      : candidates[0];
    if (!target) return null;
    target.scrollIntoView({ block: "center" });
    const box = target.getClientRects()[0];
    const point = [box.x + box.width / 2, box.y + box.height / 2];
    if (!target.contains(document.elementFromPoint(...point))) return null;
    navigation.onnavigate = (event) => {
      window.leaving = !event.destination.sameDocument && event.downloadRequest === null;
    };
    this.guard(target);
    return point;
  },
  // Until the target is clicked, the mouse does nothing anywhere else.
  guard(target) {
    window.aiming?.abort();
    const aiming = (window.aiming = new AbortController());
    const screen = (event) => {
      if (!target.contains(event.target)) {
        event.preventDefault();
        event.stopImmediatePropagation();
      } else if (event.type === "click") {
        aiming.abort();
      }
    };
    for (const type of ["mousedown", "click"]) addEventListener(type, screen, { capture: true, signal: aiming.signal });
  },

  // Says whether the click hit, once the page that it leads to is there.
  async landed() {
    // A form starts its navigation in a task of its own.
    await new Promise((resolve) => setTimeout(resolve, 20));
    return this.ready() ? (window.aiming?.signal.aborted ?? true) : null;
  },

  fill(label, value) {
    if (!this.ready()) return null;
    const field = this.best([...document.querySelectorAll("input, select, textarea")], (element) => [element.name, ...this.labels(element)], label);
    const option = field?.options && [...field.options].find((option) => option.text === value || option.value === value);
    if (!field || (field.options && !option)) return null;
    field.focus();
    field.value = option?.value ?? value;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
    return true;
  },
}
