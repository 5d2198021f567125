package links

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	batchWorkers = 32
	// maxBatchPasswords limits the time that a batch spends on hashing passwords to a few seconds.
	maxBatchPasswords = 100
)

// Row is one link of a batch. CreateBatch skips a row whose Err is already set.
type Row struct {
	Draft Draft
	Link  link.Link
	Err   error
}

// CreateBatch sets each row's Link or Err. If rows compete for an alias or for the rest of the quota, the
// earlier row wins. If CreateBatch returns an error, no row was tried.
func (s *Service) CreateBatch(ctx context.Context, caller auth.Caller, rows []Row, idempotencyKey string) error {
	drafts, passwords := make([]Draft, len(rows)), 0
	for i := range rows {
		drafts[i] = rows[i].Draft
		if drafts[i].Password != "" {
			passwords++
		}
	}
	if passwords > maxBatchPasswords {
		return tooManyPasswords(passwords)
	}
	workspace, err := s.Workspace(ctx, caller.Workspace)
	if err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	s = s.forBatch()
	propose := func() (claim, error) { return s.bulkClaim(ctx, workspace, rows) }
	var held store.Entry[claim]
	if idempotencyKey == "" {
		held.Value, err = propose()
	} else {
		r := s.newRequest(keySpace(caller), idempotencyKey, "batch "+fingerprint(idempotencyKey, drafts...))
		held, err = s.acquireClaim(ctx, r, propose)
	}
	if err != nil {
		return err
	}

	var oneByOne []int
	if len(held.Value.Codes) > 0 {
		oneByOne = s.createBulk(ctx, caller, workspace, rows, held.Value, idempotencyKey != "")
		s.explainTakenRows(ctx, caller, workspace, rows)
	} else {
		for i := range rows {
			oneByOne = append(oneByOne, i)
		}
	}

	var work errgroup.Group
	work.SetLimit(batchWorkers)
	for _, group := range competingGroups(rows, oneByOne, workspace.LinkQuota > 0) {
		work.Go(func() error {
			for _, i := range group {
				key := idempotencyKey
				if key != "" {
					key += "\x00" + strconv.Itoa(i)
				}
				if rows[i].Err = ctx.Err(); rows[i].Err == nil {
					rows[i].Link, rows[i].Err = s.Create(ctx, caller, rows[i].Draft, key)
				}
			}
			return nil
		})
	}
	return work.Wait()
}

func tooManyPasswords(n int) error {
	return &FieldError{"links", fmt.Sprintf("%d rows have a password, over the limit of %d a batch", n, maxBatchPasswords)}
}

// competingGroups groups the picked rows. The rows of a group compete for an alias or for the quota, so they
// must be created in order.
func competingGroups(rows []Row, picked []int, allCompete bool) [][]int {
	var out [][]int
	groupOf := map[string]int{}
	for _, i := range picked {
		if rows[i].Err != nil {
			continue
		}
		contested := shortcode.Fold(rows[i].Draft.Alias)
		if allCompete {
			contested = "quota"
		}
		at, ok := groupOf[contested]
		if !ok || contested == "" {
			at, out = len(out), append(out, nil)
			groupOf[contested] = at
		}
		out[at] = append(out[at], i)
	}
	return out
}
