package account

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

// Platform stands in place of an organisation for what belongs to none: platform keys and their audit entries.
const Platform = ""

const (
	keyIDPrefix       = "key_"
	orgKeyPrefix      = "kur_org_"
	platformKeyPrefix = "kur_platform_"
	keyHintLength     = 4
)

var errNoKey = problem.New(problem.NotFound, "account.no_key")

// Scope is what an organisation key may do.
type Scope string

// The scopes. Every key has Read.
const (
	Read   Scope = "read"
	Manage Scope = "manage"
)

// KeyID identifies an API key, and is no secret. The key from the settings has the zero ID.
type KeyID ident.ID

func (id KeyID) String() string { return ident.ID(id).Text(keyIDPrefix) }

// Key describes an API key.
type Key struct {
	ID         KeyID      `db:"id"`
	Org        string     `db:"org_id"`
	Name       string     `db:"name"`
	Hint       string     `db:"hint"`   // its prefix and last characters
	Manage     bool       `db:"manage"` // always true for a platform key
	CreatedAt  time.Time  `db:"created_at"`
	LastUsedAt *time.Time `db:"last_used_at"` // may lag by some seconds
}

const selectKeys = `SELECT id, org_id, name, hint, manage, created_at, last_used_at FROM kurier.api_keys `

// IsPlatform reports whether the key reaches every organisation.
func (k Key) IsPlatform() bool { return k.Org == Platform }

// Scopes lists what the key may do.
func (k Key) Scopes() []Scope {
	if k.Manage {
		return []Scope{Read, Manage}
	}
	return []Scope{Read}
}

// Actor names the key in the audit log.
func (k Key) Actor() Actor { return Actor{Kind: ByKey, Name: k.Name} }

// CreateKey makes a key for an organisation, or for the [Platform]. Its token cannot be read again.
func (s *Store) CreateKey(ctx context.Context, actor Actor, org, name string, scopes []Scope) (key Key, token string, err error) {
	key = Key{ID: KeyID(s.db.NewID()), Org: org, CreatedAt: s.db.Now()}
	if key.Name, err = requiredName(name); err != nil {
		return Key{}, "", err
	}
	if key.Manage, err = includesManage(scopes); err != nil {
		return Key{}, "", err
	}
	prefix := orgKeyPrefix
	if key.IsPlatform() {
		prefix, key.Manage = platformKeyPrefix, true
	}
	token = prefix + secret.NewToken()
	key.Hint = prefix + "…" + token[len(token)-keyHintLength:]
	err = s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		if !key.IsPlatform() {
			if _, err := lockOrg(ctx, tx, org); err != nil {
				return err
			}
		}
		err := exec(ctx, tx, "store key", `
			INSERT INTO kurier.api_keys (org_id, id, name, key_hash, hint, manage, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			org, key.ID, key.Name, secret.Hash(token), key.Hint, key.Manage, key.CreatedAt)
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, org, actor, "key.created", key.Name, key.Hint)
	})
	if err != nil {
		return Key{}, "", err
	}
	return key, token, nil
}

func includesManage(scopes []Scope) (manage bool, err error) {
	for _, scope := range scopes {
		switch Scope(strings.ToLower(strings.TrimSpace(string(scope)))) {
		case Read:
		case Manage:
			manage = true
		default:
			return false, problem.Field("scopes", "account.bad_scope")
		}
	}
	return manage, nil
}

// Keys lists the keys of an organisation, or of the [Platform], newest first.
func (s *Store) Keys(ctx context.Context, org string, page Page) (keys []Key, next string, err error) {
	if org != Platform {
		if _, err := s.Org(ctx, org); err != nil {
			return nil, "", err
		}
	}
	before, valid := ident.ID(math.MaxInt64), true
	if page.Cursor != "" {
		before, valid = ident.Parse(keyIDPrefix, page.Cursor)
	}
	if !valid {
		return nil, "", problem.ErrBadCursor
	}
	err = s.db.SelectContext(ctx, &keys, selectKeys+`WHERE org_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`, org, before, page.size()+1)
	if err != nil {
		return nil, "", fmt.Errorf("list keys: %w", err)
	}
	keys, next = cutPage(keys, page, func(k Key) string { return k.ID.String() })
	return keys, next, nil
}

// Key returns the key whose [KeyID] has the given text.
func (s *Store) Key(ctx context.Context, org, id string) (Key, error) {
	number, valid := ident.Parse(keyIDPrefix, id)
	if !valid || org != Platform && !ident.Valid(org) {
		return Key{}, errNoKey
	}
	var key Key
	err := getOr(ctx, s.db, errNoKey, "read key", &key, selectKeys+`WHERE org_id = $1 AND id = $2`, org, number)
	return key, err
}

// RevokeKey ends a key: at once in this process, and within a second in every other.
func (s *Store) RevokeKey(ctx context.Context, actor Actor, org, id string) error {
	key, err := s.Key(ctx, org, id)
	if err != nil {
		return err
	}
	defer s.keys.clear()
	return s.db.Tx(ctx, func(tx *sqlx.Tx) error {
		err := getOr(ctx, tx, errNoKey, "revoke key", new(int64), `DELETE FROM kurier.api_keys WHERE org_id = $1 AND id = $2 RETURNING id`, org, key.ID)
		if err != nil {
			return err
		}
		return s.audit(ctx, tx, org, actor, "key.revoked", key.Name, key.Hint)
	})
}
