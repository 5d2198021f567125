package control

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

func TestKeyWorksUntilRevokedAndItsSecretIsKeptNowhere(t *testing.T) {
	f := start(t)
	w := f.newWorkspace()
	k, ctx := f.newKey(w, auth.StatsRead, auth.LinksRead, auth.StatsRead)
	want := auth.Caller{KeyID: k.GetId(), Workspace: w, Scopes: []auth.Scope{auth.LinksRead, auth.StatsRead}}
	if got := auth.CallerFromContext(ctx); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	sameID := auth.HashKey(k.GetSecret())
	sameID[31]++
	if _, err := Callers(f.options.Control, adminKey, f.options.LastUse).Verify(ctx, auth.Credential{Key: sameID}); !errors.Is(err, auth.ErrUnknownKey) {
		t.Errorf("another hash with the same start gave %v", err)
	}
	listed, err := f.ListKeys(f.admin, &kurzv1.ListKeysRequest{WorkspaceId: w})
	if err != nil || len(listed.GetKeys()) != 1 {
		t.Fatalf("listed %v, %v", listed, err)
	}

	revoked, err := f.RevokeKey(f.admin, &kurzv1.RevokeKeyRequest{Id: k.GetId()})
	check(t, err)
	again, err := f.RevokeKey(f.admin, &kurzv1.RevokeKeyRequest{Id: k.GetId()})
	if err != nil || revoked.GetRevokedAt() == nil || !proto.Equal(revoked, again) {
		t.Errorf("revoked %v, and then %v, %v", revoked, again, err)
	}
	if _, err := f.holder(k.GetSecret()); !errors.Is(err, auth.ErrUnknownKey) {
		t.Errorf("a revoked key gave %v", err)
	}
	if left, err := f.ListKeys(f.admin, &kurzv1.ListKeysRequest{WorkspaceId: w}); err != nil || len(left.GetKeys()) != 0 {
		t.Errorf("still listed: %v, %v", left, err)
	}
	f.wantEvents("key", "created", "revoked")
	mistake := errOf(f.RevokeKey(f.admin, &kurzv1.RevokeKeyRequest{Id: k.GetSecret()}))
	if seen := fmt.Sprint(f.written.String(), f.events, listed, revoked, mistake); strings.Contains(seen, k.GetSecret()) {
		t.Errorf("the secret is in %q", seen)
	}
}

func TestKeyNeitherCreatesNorRevokesAStrongerOne(t *testing.T) {
	f := start(t)
	w := f.newWorkspace()
	strong, _ := f.newKey(w, auth.WorkspaceAdmin, auth.LinksRead, auth.LinksWrite)
	weak, ctx := f.newKey(w, auth.WorkspaceAdmin, auth.LinksRead)
	refused(t, errOf(f.CreateKey(ctx, &kurzv1.CreateKeyRequest{Scopes: []string{"links:read", "links:write"}})), codes.PermissionDenied, "links:write")
	refused(t, errOf(f.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: strong.GetId()})), codes.PermissionDenied, "links:write")
	check(t, errOf(f.holder(strong.GetSecret())))

	minted, err := f.CreateKey(ctx, &kurzv1.CreateKeyRequest{Scopes: []string{"links:read"}})
	if err != nil || minted.GetWorkspaceId() != w || minted.GetCreatedBy() != weak.GetId() {
		t.Errorf("minted %v, %v", minted, err)
	}
	check(t, errOf(f.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: minted.GetId()})))
}

func TestLimitOnKeysHoldsInARace(t *testing.T) {
	f := start(t)
	// The longest name, in a character that JSON escapes.
	request := &kurzv1.CreateKeyRequest{Name: strings.Repeat("<", 200), Scopes: auth.ScopeNames(auth.AllScopes())}
	var made atomic.Int64
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() {
			for range maxKeys/3 + 3 {
				if _, err := f.CreateKey(f.admin, request); err == nil {
					made.Add(1)
				} else {
					refused(t, err, codes.ResourceExhausted, "revoke one")
				}
			}
		})
	}
	racers.Wait()
	listed, err := f.ListKeys(f.admin, &kurzv1.ListKeysRequest{})
	if err != nil || made.Load() != maxKeys || len(listed.GetKeys()) != maxKeys {
		t.Fatalf("made %d and listed %d: %v", made.Load(), len(listed.GetKeys()), err)
	}
	check(t, errOf(f.RevokeKey(f.admin, &kurzv1.RevokeKeyRequest{Id: listed.GetKeys()[0].GetId()})))
	check(t, errOf(f.CreateKey(f.admin, request)))
}

func TestAnotherWorkspacesThingsAnswerAsAbsentOnes(t *testing.T) {
	f := start(t)
	theirs := f.newWorkspace()
	theirKey, them := f.newKey(theirs, auth.WorkspaceAdmin)
	check(t, errOf(f.CreateDomain(them, &kurzv1.CreateDomainRequest{Host: "theirs.example"})))
	_, ctx := f.newKey(f.newWorkspace(), auth.AllScopes()...)
	written, events := f.written.Len(), len(f.events)

	answers := func(workspace, key, host string) (all []string) {
		for _, err := range []error{
			errOf(f.GetWorkspace(ctx, &kurzv1.GetWorkspaceRequest{Id: workspace})),
			errOf(f.CreateKey(ctx, &kurzv1.CreateKeyRequest{WorkspaceId: workspace, Scopes: []string{"links:read"}})),
			errOf(f.ListKeys(ctx, &kurzv1.ListKeysRequest{WorkspaceId: workspace})),
			errOf(f.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: key})),
			errOf(f.CreateDomain(ctx, &kurzv1.CreateDomainRequest{WorkspaceId: workspace, Host: "new.example"})),
			errOf(f.UpdateDomain(ctx, &kurzv1.UpdateDomainRequest{Host: host, Domain: &kurzv1.DomainChanges{AssetLinks: "[]"}})),
			errOf(f.ListDomains(ctx, &kurzv1.ListDomainsRequest{WorkspaceId: workspace})),
		} {
			refused(t, err, codes.NotFound, "")
			all = append(all, strings.NewReplacer(workspace, "", host, "").Replace(fmt.Sprint(err)))
		}
		return all
	}
	present := answers(theirs, theirKey.GetId(), "theirs.example")
	if absent := answers(newWorkspaceID(), keyID(auth.Hash{}), "nobodys.example"); !reflect.DeepEqual(present, absent) {
		t.Errorf("theirs gave %q, and nobody's %q", present, absent)
	}
	if f.written.Len() != written || len(f.events) != events {
		t.Error("a refused call changed something")
	}
	if own, err := f.ListDomains(ctx, &kurzv1.ListDomainsRequest{}); err != nil || len(own.GetDomains()) != 1 {
		t.Errorf("listed %v, %v; want only the default domain", own, err)
	}
}
