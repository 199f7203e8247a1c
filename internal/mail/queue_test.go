package mail_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/problem"
)

func TestWithoutAServerMailWaitsAndSaysWhy(t *testing.T) {
	t.Parallel()
	db, ctx := pgtest.Open(t), t.Context()
	sender := newSender(t, db, parse(t, ""))
	foreign, platform := note("other@example.com"), note("operator@example.com")
	foreign.Org, platform.Org = "globex", ""
	enqueue(t, db, note(owner), note("second@example.com"), foreign, platform)

	unsent := pass(t, sender)
	require.Len(t, unsent, 4)
	assert.Contains(t, unsent[0].Reason(i18n.English), "KURIER_SMTP_URL")

	counts, err := sender.Count(ctx, mail.Of("acme"))
	require.NoError(t, err)
	assert.Equal(t, 2, counts.Unsent)

	own, err := sender.Get(ctx, mail.Of("acme"), unsent[3].ID)
	require.NoError(t, err)
	assert.Equal(t, "A note", own.Content.Subject)
	_, err = sender.Get(ctx, mail.Of("globex"), own.ID)
	assert.True(t, problem.Is(err, problem.NotFound))
	_, err = sender.Get(ctx, mail.Of(""), unsent[0].ID)
	assert.True(t, problem.Is(err, problem.NotFound), "the platform's mail is no organisation's")
}

func TestAnOrganisationPagesThroughItsOwnMail(t *testing.T) {
	t.Parallel()
	db, ctx := pgtest.Open(t), t.Context()
	sender, foreign := newSender(t, db, nil), note("other@example.com")
	foreign.Org = "globex"
	enqueue(t, db, foreign, note("oldest@example.com"))
	enqueue(t, db, slices.Repeat([]mail.Message{note(owner)}, 50)...)

	first, next, err := sender.List(ctx, mail.Of("acme"), mail.Filter{})
	require.NoError(t, err)
	assert.Len(t, first, 50)
	rest, next, err := sender.List(ctx, mail.Of("acme"), mail.Filter{Cursor: next})
	require.NoError(t, err)
	require.Len(t, rest, 1)
	assert.Equal(t, "oldest@example.com", rest[0].To)
	assert.Empty(t, next)
}

func TestPurgeKeepsUnsentAndRecentMail(t *testing.T) {
	t.Parallel()
	db, server := pgtest.Open(t), mailtest.Start(t)
	sender := newSender(t, db, parse(t, server.URL()))
	server.SetRefused("gone@example.com", true)
	enqueue(t, db, note("old@example.com"), note("gone@example.com"))
	pass(t, sender)
	db.Advance(48 * time.Hour)
	enqueue(t, db, note(owner))
	pass(t, sender)

	require.NoError(t, mail.Purge(t.Context(), db, db.Now().Add(-24*time.Hour)))

	var kept []string
	require.NoError(t, db.SelectContext(t.Context(), &kept, `SELECT recipient FROM kurier.mails ORDER BY id`))
	assert.Equal(t, []string{"gone@example.com", owner}, kept)
}
