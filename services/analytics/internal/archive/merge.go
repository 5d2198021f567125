package archive

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// A file of fewer than smallRows is merged with others. A busy shard's files are larger from the start.
	smallRows = 150_000
	// mergedRows and mergedFiles limit one merge, which holds all its rows in memory.
	mergedRows  = 400_000
	mergedFiles = 256
	// A day that has not ended waits for worthMerging small files, so that its rows are not rewritten each minute.
	worthMerging = 5
	// maxReplaced is how many names a merged file records. Beyond those that it was made of, it keeps the
	// newest that they recorded, in case a stalled instance writes one of those files again.
	maxReplaced = 2 * mergedFiles

	mergeID = "current"
)

// mergePlan is the merge in progress in a region. Any instance may carry it out, even several at once, because
// all write the same rows under the same name. No other merge begins until it is done.
type mergePlan struct {
	Folder string `json:"folder,omitempty"`
	// Inputs is sorted. It is empty if no merge is in progress.
	Inputs []string `json:"inputs,omitempty"`
}

func mergesIn(state store.Documents) store.Collection[mergePlan] {
	return store.NewCollection[mergePlan](state, "archive.merge")
}

// output has the time of the last input, so that the names stay in the order of their clicks.
func (p mergePlan) output() string {
	hash := sha256.Sum256([]byte(strings.Join(p.Inputs, "")))
	random := strings.ToLower(base32.StdEncoding.EncodeToString(hash[:]))[:randomLength]
	return p.Inputs[len(p.Inputs)-1][:len(nameLayout)] + random + extension
}

// mergeSome finishes the merge in progress, or else carries out one in folder. It reports whether there was any.
func (a *Archive) mergeSome(ctx context.Context, folder string) (merged bool, err error) {
	merges := mergesIn(a.opts.State)
	// The plan is read before the files are listed, so saving it fails if another merge has changed them since.
	plan, err := merges.Get(ctx, mergeID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	if len(plan.Value.Inputs) == 0 {
		if plan.Value.Inputs, err = a.chooseInputs(ctx, folder); err != nil || len(plan.Value.Inputs) == 0 {
			return false, err
		}
		plan.Value.Folder = folder
		if plan, err = merges.Save(ctx, plan); err != nil {
			return false, err
		}
	}
	if err := a.carryOut(ctx, &plan); err != nil {
		return false, err
	}
	plan.Value = mergePlan{}
	_, err = merges.Save(store.UseDiskReserve(ctx), plan)
	return err == nil, err
}

// chooseInputs also deletes the files that were merged already, and have been written again since.
func (a *Archive) chooseInputs(ctx context.Context, folder string) ([]string, error) {
	listed, err := a.listWhole(ctx, folder)
	if err != nil || len(listed) < 2 {
		return nil, err
	}
	files, replaced, err := a.open(ctx, folder, listed)
	if err != nil {
		return nil, err
	}
	if err := a.deleteMerged(ctx, folder, replaced); err != nil {
		return nil, err
	}
	checkpoints, err := a.readCheckpoints(ctx)
	if err != nil {
		return nil, err
	}
	// Files with different default hosts are kept apart, because a file records only one.
	byHost := map[string][]*File{}
	for _, f := range files {
		if a.mayMerge(f, checkpoints) {
			byHost[f.Footer.DefaultHost] = append(byHost[f.Footer.DefaultHost], f)
		}
	}
	least := worthMerging
	if folder < folderOf(a.now().UnixMilli()) {
		least = 2
	}
	for _, small := range byHost {
		var inputs []string
		rows := 0
		for _, f := range small[:min(len(small), mergedFiles)] {
			if rows += f.Footer.Rows; rows <= mergedRows {
				inputs = append(inputs, f.Name)
			}
		}
		if len(small) >= least {
			return inputs, nil
		}
	}
	return nil, nil
}

// mayMerge leaves alone the files of other regions and deployments that share the location, because their merges
// follow another plan.
func (a *Archive) mayMerge(f *File, checkpoints map[string]checkpoint) bool {
	if _, unreadable := a.unreadable.Load(f.Path()); unreadable || f.Footer == nil || f.Footer.Rows >= smallRows || isUnfinished(f, checkpoints) {
		return false
	}
	for shard := range f.Footer.Ends {
		if _, own := checkpoints[shard]; !own {
			return false
		}
	}
	return !slices.ContainsFunc(f.Footer.Groups, func(g clickfile.Group) bool { return !g.IsAll(clickfile.Region, a.opts.Region) })
}

// carryOut writes a plan's output unless it exists, and then deletes the files that went into it.
func (a *Archive) carryOut(ctx context.Context, plan *store.Entry[mergePlan]) error {
	a.rewriting.Lock()
	defer a.rewriting.Unlock()
	erased, err := a.erasedInFiles(ctx)
	if err != nil {
		return err
	}
	f, err := a.readInputs(ctx, plan.Value)
	if err != nil {
		return err
	}
	// An input that was missing went either into the output, which then exists, or to an erasure or the retention.
	_, written, _, err := a.get(ctx, f.folder, f.name)
	switch {
	case err == nil:
		// Its writer may have died before put looked at the erasures again, and after a pass had listed the folder.
		f.notes = written.Notes
		found, err := a.hasErased(ctx, f.folder, f.name, erased)
		if found {
			err = a.rewrite(ctx, f.folder, f.name, erased)
		}
		if err != nil && !isUnreadable(err) {
			return err
		}
	case isUnreadable(err) && !slices.Equal(f.notes.Replaces[:min(len(f.notes.Replaces), len(plan.Value.Inputs))], plan.Value.Inputs):
		return nil // The output is damaged, and can't be made again. It stays, so that queries report the loss.
	case !isUnreadable(err) && !errors.Is(err, fs.ErrNotExist):
		return err
	default:
		// This proves that the plan is still current, and so that its output was not merged away.
		if *plan, err = mergesIn(a.opts.State).Save(ctx, *plan); err != nil {
			return err
		}
		if err := a.put(ctx, f, erased); err != nil {
			return err
		}
	}
	// Until the inputs are gone, other programs see their clicks twice. So not even a stop interrupts this.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	inputs := slices.DeleteFunc(slices.Clone(plan.Value.Inputs), func(name string) bool { return !slices.Contains(f.notes.Replaces, name) })
	return a.deleteMerged(ctx, f.folder, inputs)
}

// readInputs returns the output of a plan. It leaves out the inputs that are missing or damaged.
func (a *Archive) readInputs(ctx context.Context, plan mergePlan) (draft, error) {
	all := clickfile.NewBuilder(a.opts.Origin)
	f := draft{folder: plan.Folder, name: plan.output(), table: &all.Table, notes: clickfile.Notes{Ends: map[string]string{}}}
	var inherited []string
	for _, name := range plan.Inputs {
		data, footer, domains, err := a.get(ctx, plan.Folder, name)
		one := clickfile.NewBuilder(a.opts.Origin)
		if err == nil {
			err = one.AddFile(footer, data)
		}
		switch {
		case isUnreadable(err):
			a.reportUnreadable(plan.Folder+"/"+name, err)
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return f, err
		default:
			all.AddTable(&one.Table)
			if f.domains.registered == nil {
				f.domains = domains
			}
			f.notes.DefaultHost, f.notes.Replaces = footer.DefaultHost, append(f.notes.Replaces, name)
			inherited = append(inherited, footer.Replaces...)
			for shard, end := range footer.Ends {
				f.notes.Ends[shard] = max(f.notes.Ends[shard], end)
			}
		}
	}
	slices.Sort(inherited)
	f.notes.Replaces = append(f.notes.Replaces, inherited[max(len(inherited)+len(f.notes.Replaces)-maxReplaced, 0):]...)
	return f, nil
}

// deleteMerged deletes old versions too, because a later erasure would not find them.
func (a *Archive) deleteMerged(ctx context.Context, folder string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := a.opts.Target.Delete(ctx, folder, names); err != nil {
		return err
	}
	var deleting errgroup.Group
	deleting.SetLimit(deleters)
	for _, name := range names {
		deleting.Go(func() error { return a.opts.Target.DeleteOldVersions(ctx, folder, name) })
	}
	return deleting.Wait()
}
