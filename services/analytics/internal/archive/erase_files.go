package archive

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// filesPerStep is how many files are read at once. The progress is saved after each step.
	filesPerStep = 16
	// passLease is how long after its last step a pass is taken to have been interrupted.
	passLease = time.Minute

	progressID = "files"
)

// erasureProgress records how far the files have been cleared of erased clicks. A pass reads all files once,
// in the order of their names, for all the erasures that were waiting when it began.
type erasureProgress struct {
	// Done is the number of the last erasure that is in no file.
	Done uint64 `json:"done"`
	// Until is the number of the last erasure of the pass in progress, or 0 if there is none. Folder and File
	// name the last file that the pass has finished.
	Until  uint64 `json:"until,omitempty"`
	Folder string `json:"folder,omitempty"`
	File   string `json:"file,omitempty"`
	// NotBefore is when an instance may resume the pass, or begin the next.
	NotBefore time.Time `json:"not_before,omitzero"`
}

func progressIn(state store.Documents) store.Collection[erasureProgress] {
	return store.NewCollection[erasureProgress](state, "archive.erasure")
}

// LastErased returns the number of the last erasure that an archive needs no more. If state has never had an
// archive, that is all of them.
func LastErased(ctx context.Context, state store.Documents) (uint64, error) {
	for _, err := range checkpointsIn(state).After(ctx, "", 1) {
		if err != nil {
			return 0, err
		}
		progress, err := loadProgress(ctx, state)
		return progress.Value.Done, err
	}
	return math.MaxUint64, nil
}

func loadProgress(ctx context.Context, state store.Documents) (store.Entry[erasureProgress], error) {
	progress, err := progressIn(state).Get(ctx, progressID)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return progress, err
}

// pass is one instance's work on the erasures after progress.Done.
type pass struct {
	*Archive

	progress store.Entry[erasureProgress]
	erasures *erasures.Set
	// interrupted is set until the first step of a resumed pass is done. That step's files may have been
	// rewritten already.
	interrupted bool
}

// eraseFromFiles begins or resumes a pass, if one is due and no other instance is at it. The lease only saves
// work: two passes at once do no harm, because each write leaves out all erasures (see put).
func (a *Archive) eraseFromFiles(ctx context.Context) error {
	if a.opts.Erasures.Last() <= a.erased {
		return nil
	}
	ctx = store.UseDiskReserve(ctx)
	progress, err := loadProgress(ctx, a.opts.State)
	if err != nil {
		return err
	}
	a.erased = progress.Value.Done
	if a.opts.Erasures.Last() <= a.erased || a.now().Before(progress.Value.NotBefore) {
		return nil
	}
	p := pass{Archive: a, progress: progress, erasures: erasures.NewSet(), interrupted: progress.Value.Until != 0}
	if err := p.run(ctx); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // Another instance has taken the pass.
}

func (p *pass) run(ctx context.Context) error {
	began := p.now()
	if err := p.loadErasures(ctx); err != nil {
		return err
	}
	if err := p.save(ctx, passLease); err != nil {
		return err
	}
	folders, err := p.opts.Target.Folders(ctx)
	if err != nil {
		return err
	}
	slices.Sort(folders)
	for _, folder := range folders {
		if _, notADay := time.Parse(folderLayout, folder); notADay != nil || folder < p.progress.Value.Folder {
			continue
		}
		if err := p.eraseFromFolder(ctx, folder); err != nil {
			return err
		}
	}
	p.progress.Value = erasureProgress{Done: p.progress.Value.Until}
	return p.save(ctx, pauseAfter(p.now().Sub(began)))
}

// loadErasures reads the erasures of a resumed pass, or chooses those of a new one.
func (p *pass) loadErasures(ctx context.Context) error {
	progress := &p.progress.Value
	last := progress.Done
	for e, err := range p.opts.Erasures.After(ctx, progress.Done) {
		if err != nil {
			return err
		}
		if p.erasures.Full() || p.interrupted && e.Number > progress.Until {
			break
		}
		p.erasures.Add(e.Erasure)
		last = e.Number
	}
	progress.Until = last
	return nil
}

func (p *pass) save(ctx context.Context, wait time.Duration) (err error) {
	p.progress.Value.NotBefore = p.now().Add(wait)
	p.progress, err = progressIn(p.opts.State).Save(ctx, p.progress)
	return err
}

func (p *pass) eraseFromFolder(ctx context.Context, folder string) error {
	files, err := p.ownFiles(ctx, folder)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(namesOf(files), func(name string) bool {
		return folder == p.progress.Value.Folder && name <= p.progress.Value.File
	})
	for step := range slices.Chunk(names, filesPerStep) {
		var reading errgroup.Group
		for _, name := range step {
			reading.Go(panics.Guard(func() error { return p.eraseFromFile(ctx, folder, name) }))
		}
		if err := reading.Wait(); err != nil {
			return err
		}
		p.progress.Value.Folder, p.progress.Value.File, p.interrupted = folder, step[len(step)-1], false
		if err := p.save(ctx, passLease); err != nil {
			return err
		}
	}
	return nil
}
