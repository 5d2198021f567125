package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// isErased also covers the erasures after those of the pass, which spares the next pass a rewrite.
func (p *pass) isErased(workspace string, ref link.Ref) bool {
	return p.erasures.Has(workspace, ref) || p.opts.Erasures.Has(workspace, ref)
}

// eraseFromFile rewrites a file if it has erased clicks. It skips a damaged file, which would otherwise keep
// the clicks in all later files.
func (p *pass) eraseFromFile(ctx context.Context, folder, name string) error {
	found, err := p.hasErased(ctx, folder, name, p.isErased)
	if found {
		p.rewriting.Lock()
		defer p.rewriting.Unlock()
		err = p.rewrite(ctx, folder, name, p.isErased)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, envelope.ErrDamaged):
		p.failures.Add(1)
		p.opts.Log.Error("a file of the archive can't be read, and may keep erased clicks; delete it", "file", folder+"/"+name, "error", err)
	case err != nil:
		return fmt.Errorf("%s/%s: %w", folder, name, err)
	case found:
		p.rewritten.Add(1)
	case p.interrupted:
		return p.opts.Target.DeleteOldVersions(ctx, folder, name)
	}
	return nil
}

// hasErased decodes only the columns that name a link.
func (a *Archive) hasErased(ctx context.Context, folder, name string, erased erasedTest) (bool, error) {
	data, footer, domains, err := a.get(ctx, folder, name)
	if err != nil {
		return false, err
	}
	var d clickfile.Decoder
	for i := range footer.Groups {
		d.Reset(&footer.Groups[i], &clickfile.Part{Data: data})
		if err := errors.Join(d.DecodeText(clickfile.Workspace), d.DecodeText(clickfile.Domain), d.DecodeText(clickfile.Code)); err != nil {
			return false, err
		}
		rows := clickfile.AppendRows(nil, footer.Groups[i].Rows)
		if len(withoutErased(&d.Table, rows, domains, erased)) < len(rows) {
			return true, nil
		}
	}
	return false, nil
}

// rewrite reads the file again, because it may have been merged into another meanwhile. The caller holds
// a.rewriting.
func (a *Archive) rewrite(ctx context.Context, folder, name string, erased erasedTest) error {
	data, footer, domains, err := a.get(ctx, folder, name)
	if err != nil {
		return err
	}
	table := clickfile.NewBuilder(a.opts.Origin)
	if err := table.AddFile(footer, data); err != nil {
		return err
	}
	return a.put(ctx, draft{folder: folder, name: name, table: &table.Table, notes: footer.Notes, domains: domains}, erased)
}
