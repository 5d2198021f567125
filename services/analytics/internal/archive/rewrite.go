package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// rowLink is the columns of a row that name its link.
type rowLink struct {
	Workspace string `parquet:"workspace"`
	Domain    string `parquet:"domain"`
	Code      string `parquet:"code"`
}

// isErased also covers the erasures after those of the pass, which spares the next pass a rewrite.
func (p *pass) isErased(l rowLink) bool {
	has := func(domain string) bool {
		ref := link.Ref{Domain: domain, Code: l.Code}
		return p.erasures.Has(l.Workspace, ref) || p.opts.Erasures.Has(l.Workspace, ref)
	}
	return has(l.Domain) || l.Domain == p.opts.DefaultHost && has("")
}

// eraseFromFile rewrites a file if it has erased clicks. It skips a damaged file, which would otherwise keep
// the clicks in all later files.
func (p *pass) eraseFromFile(ctx context.Context, folder, name string) error {
	data, err := p.opts.Target.Get(ctx, folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	rewrote, err := p.rewrite(ctx, folder, name, data)
	switch {
	case errors.Is(err, envelope.ErrDamaged):
		p.failures.Add(1)
		p.opts.Log.Error("a file of the archive can't be read, and may keep erased clicks; delete it", "file", folder+"/"+name, "error", err)
	case err != nil:
		return fmt.Errorf("%s/%s: %w", folder, name, err)
	case rewrote:
		p.rewritten.Add(1)
	case p.interrupted:
		return p.opts.Target.DeleteOldVersions(ctx, folder, name)
	}
	return nil
}

func (p *pass) rewrite(ctx context.Context, folder, name string, data []byte) (rewrote bool, err error) {
	found := false
	if err := eachRow(data, func(l rowLink) bool {
		found = p.isErased(l)
		return !found
	}); err != nil || !found {
		return false, err
	}

	p.rewriting.Lock()
	defer p.rewriting.Unlock()
	f := file[row]{
		folder: folder, name: name, rowOf: func(r *row) row { return *r },
		erased: func(r row) bool { return p.isErased(rowLink{r.Workspace, r.Domain, r.Code}) },
	}
	if err := eachRow(data, func(r row) bool {
		f.items = append(f.items, r)
		return true
	}); err != nil {
		return false, err
	}
	return true, f.put(ctx, p.Archive)
}

// eachRow decodes the columns that T has, and visits the rows until visit returns false. Its error wraps
// envelope.ErrNewer or envelope.ErrDamaged.
func eachRow[T any](data []byte, visit func(T) bool) error {
	// Parquet's reader panics on a file with other types of columns.
	err := panics.Guard(func() error { return decodeRows(data, visit) })()
	if err == nil || errors.Is(err, envelope.ErrNewer) {
		return err
	}
	return fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
}

func decodeRows[T any](data []byte, visit func(T) bool) error {
	stored, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	// Rewriting a file of a later release would lose the columns that it has added.
	switch version, _ := stored.Lookup(versionKey); version {
	case formatVersion:
	case "":
		return errors.New("its metadata has no " + versionKey)
	default:
		return fmt.Errorf("%w (found version %s, this build reads up to %s)", envelope.ErrNewer, version, formatVersion)
	}
	reader := parquet.NewGenericReader[T](stored)
	defer reader.Close()
	rows := make([]T, rowsPerWrite)
	for total := int64(0); total < stored.NumRows(); {
		clear(rows)
		n, err := reader.Read(rows)
		total += int64(n)
		if err != nil && (!errors.Is(err, io.EOF) || total < stored.NumRows()) {
			return err
		}
		for _, r := range rows[:n] {
			if !visit(r) {
				return nil
			}
		}
	}
	return nil
}
