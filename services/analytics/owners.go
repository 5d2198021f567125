package analytics

import (
	"context"
	"fmt"

	"github.com/maypok86/otter/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

const maxCachedOwners = 20_000

// owners asks the create service who owns a link, and caches the answers. A code never leads to
// another link, and a link never changes workspace, so only the imported clicks of a purged link go stale.
type owners struct {
	create  peerv1.PeerServiceClient
	imports peerv1.ImportedClicksServiceClient
	known   *otter.Cache[ownerKey, *peerv1.FindOwnerResponse]
}

type ownerKey struct{ domain, code string }

func newOwners(create grpc.ClientConnInterface) *owners {
	return &owners{
		create:  peerv1.NewPeerServiceClient(create),
		imports: peerv1.NewImportedClicksServiceClient(create),
		known:   otter.Must(&otter.Options[ownerKey, *peerv1.FindOwnerResponse]{MaximumSize: maxCachedOwners}),
	}
}

// findForCaller looks up the link that a domain and a code lead to. It reports the link as not found
// unless the caller's workspace owns it.
func (o *owners) findForCaller(ctx context.Context, domain, code string) (*peerv1.FindOwnerResponse, error) {
	owner, ok := o.known.GetIfPresent(ownerKey{domain, code})
	if !ok {
		var err error
		owner, err = o.create.FindOwner(ctx, &peerv1.FindOwnerRequest{Domain: domain, Code: code})
		if status.Code(err) == codes.NotFound {
			return nil, rpc.NoSuchLink(code)
		}
		if err != nil {
			return nil, fmt.Errorf("ask create who owns a link: %w", err)
		}
		o.known.Set(ownerKey{domain, code}, owner)
	}
	if owner.GetWorkspace() != auth.CallerFromContext(ctx).Workspace {
		return nil, rpc.NoSuchLink(code)
	}
	return owner, nil
}

// choose is never cached, because tags change.
func (o *owners) choose(ctx context.Context, req *peerv1.ChooseLinksRequest) (*peerv1.ChooseLinksResponse, error) {
	chosen, err := o.create.ChooseLinks(ctx, req)
	if code := status.Code(err); code == codes.OK || code == codes.NotFound || code == codes.InvalidArgument {
		return chosen, err
	}
	return nil, fmt.Errorf("ask create for a group of links: %w", err)
}
