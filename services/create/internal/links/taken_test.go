package links

import (
	"errors"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func TestATakenAliasNamesOnlyADeletedLinkThatTheCallerMayRead(t *testing.T) {
	f, reader, otherReader := newFixture(t), owner, stranger
	reader.Scopes, otherReader.Scopes = []auth.Scope{auth.LinksRead}, []auth.Scope{auth.LinksRead}
	check := func(caller auth.Caller, want *TakenByDeletedError) {
		t.Helper()
		rows := []Row{{Draft: aliased("SALE")}}
		if err := f.CreateBatch(t.Context(), caller, rows, ""); err != nil {
			t.Fatal(err)
		}
		_, single := f.Create(t.Context(), caller, aliased("SALE"), "")
		_, withKey := f.Create(t.Context(), caller, aliased("SALE"), "key")
		for _, err := range []error{single, withKey, rows[0].Err} {
			wantErr(t, err, store.ErrTaken)
			if got, explained := errors.AsType[*TakenByDeletedError](err); explained != (want != nil) || explained && *got != *want {
				t.Errorf("got %#v, want %#v", got, want)
			}
		}
	}
	l := f.create(aliased("Sale"), "")
	check(reader, nil)

	l = f.must(f.Delete(t.Context(), owner, Name{Code: l.Code}))
	check(reader, &TakenByDeletedError{Holder: l.Ref, Restorable: true})
	check(owner, nil)
	check(otherReader, nil)

	f.pass(link.RestoreWindow + time.Second)
	check(reader, &TakenByDeletedError{Holder: l.Ref})

	l.PurgedAt = f.Now()
	l.Version++
	l.LastWrite.Token[0]++
	if err := f.Links.Replace(t.Context(), l); err != nil {
		t.Fatal(err)
	}
	check(reader, &TakenByDeletedError{Holder: l.Ref, Purged: true})
	check(otherReader, nil)
}

func TestATakenAliasNamesTheWorkspacesDefaultDomain(t *testing.T) {
	f := newFixture(t)
	f.addDomain("go.example")
	f.workspace.DefaultDomain = "go.example"
	f.create(aliased("sale"), "")
	_, err := f.Create(t.Context(), owner, aliased("sale"), "")
	if taken, ok := errors.AsType[*TakenOnDefaultError](err); !ok || taken.Host != "go.example" {
		t.Errorf("got %v", err)
	}
}
