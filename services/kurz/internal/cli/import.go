package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

type importCommand struct {
	File      string            `arg:"" help:"CSV, TSV, JSON, JSON Lines, XLSX or a list of URLs, which may be gzipped. Use - for standard input."`
	Update    bool              `env:"-" help:"Also change the links that exist, in the columns that the file has."`
	DryRun    bool              `env:"-" help:"Print the report without importing or changing anything."`
	Domain    string            `env:"-" placeholder:"HOST" help:"Put the links on this short domain, even if the file names another."`
	MapDomain map[string]string `env:"-" mapsep:"none" placeholder:"FROM=TO" help:"Put one source domain's links on a short domain; an empty TO is the default one. Can be repeated."`
	Owner     string            `env:"-" placeholder:"PERSON" help:"Who will own the new links: a member's id or e-mail address."`
	Column    map[string]string `env:"-" mapsep:"none" placeholder:"FIELD=HEADER" help:"Read a field, such as code or url, from this column. Can be repeated."`
	DateOrder string            `env:"-" enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" help:"Whether 03/04/2025 starts with the day or the month."`
	TimeZone  string            `env:"-" placeholder:"ZONE" help:"The time zone for times without one, such as Europe/Berlin. UTC by default."`
	Encoding  string            `env:"-" placeholder:"NAME" help:"The file's character encoding, such as windows-1251."`
	Sheet     string            `env:"-" placeholder:"NAME" help:"The sheet of an XLSX file."`
	inWorkspace
	connection
}

func (c *importCommand) Run(ctx context.Context) error {
	file, err := c.fileOptions()
	if err != nil {
		return err
	}
	in, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer in.Close()
	// The first signal stops the import and prints its report. A second one ends the process, in case a read hangs.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	bar := newProgress("rows")
	file.Progress = bar.read
	options := importer.Options{
		File: file, DryRun: c.DryRun, Domain: c.Domain, Domains: c.MapDomain, Workspace: c.Workspace, Advanced: bar.count, Waiting: bar.waiting,
	}
	if !c.JSON {
		options.Refused = func(r importer.Remark) { bar.say(os.Stdout, "Refused "+r.String()) }
		warned := "Changed "
		if c.Update {
			warned = "Warning for "
		}
		options.Warned = func(r importer.Remark) { bar.say(os.Stdout, warned+r.String()) }
		options.Updated = func(u importer.Update) { c.printUpdate(bar, u) }
	}
	return c.call(func(kurz *client.Client) error {
		if options.OwnerID, err = c.personID(ctx, kurz, c.Owner); err != nil {
			return err
		}
		report, err := importer.Import(ctx, kurz, in, options)
		bar.clear()
		if err != nil && ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		if report == nil || err != nil && report.Rows == 0 {
			return err
		}
		if err := c.print(report); err != nil {
			return err
		}
		switch {
		case err != nil:
			fmt.Fprintln(os.Stderr, "The import stopped before the end of the file. It is safe to run it again: no link is imported twice.")
			return err
		case report.Refused > 0:
			return fmt.Errorf("%d of %s refused", report.Refused, counted(report.Rows, "row"))
		default:
			return nil
		}
	})
}

func (c *importCommand) fileOptions() (o linkfile.Options, err error) {
	o = linkfile.Options{DateOrder: linkfile.DateOrder(c.DateOrder), Encoding: c.Encoding, Sheet: c.Sheet, Update: c.Update}
	o.Columns = map[linkfile.Field]string{}
	for name, header := range c.Column {
		field := linkfile.Field(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(linkfile.Fields(), field) {
			return o, usagef("--column: %q is not a field; use one of %v", name, linkfile.Fields())
		}
		o.Columns[field] = header
	}
	if c.TimeZone != "" {
		if o.Zone, err = time.LoadLocation(c.TimeZone); err != nil {
			return o, usagef("--time-zone: %q is not a time zone; use a name such as Europe/Berlin", c.TimeZone)
		}
	}
	return o, nil
}

func (c *importCommand) printUpdate(bar *progress, u importer.Update) {
	verb := "Updated"
	if c.DryRun {
		verb = "Would update"
	}
	bar.say(os.Stdout, fmt.Sprintf("%s line %d (%s):", verb, u.Line, u.Code))
	for _, change := range u.Changes {
		bar.say(os.Stdout, "    "+changeText(change.Field, change.Before, change.After))
	}
}

func (c *importCommand) print(r *importer.Report) error {
	if c.JSON {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		return out.Encode(r)
	}
	lines := append([]string{fmt.Sprintf("Read %s from %s.", counted(r.Rows, "row"), r.Source)}, r.Notes...)
	for _, m := range r.Moves {
		lines = append(lines, fmt.Sprintf("%s is not a domain of this workspace, so its %s went to the default domain.", m.Domain, counted(m.Links, "link")))
	}
	if r.Generated > 0 {
		lines = append(lines, fmt.Sprintf("%s had no code and got a new one; `kurz export` lists every code.", counted(r.Generated, "row")))
	}
	if r.Disabled > 0 {
		lines = append(lines, fmt.Sprintf("%s came in disabled, because the file says disabled or archived. A disabled link does not redirect.", counted(r.Disabled, "link")))
	}
	if r.Update {
		lines = append(lines, fmt.Sprintf("%d updated, %d imported, %d unchanged, %d refused.", r.Updated, r.Imported, r.Present, r.Refused))
	} else {
		lines = append(lines, fmt.Sprintf("%d imported, %d already here, %d refused.", r.Imported, r.Present, r.Refused))
	}
	if r.DryRun {
		lines = append(lines, "This was a dry run: nothing was written.")
	}
	for _, line := range lines {
		if _, err := fmt.Println(printable(line)); err != nil {
			return err
		}
	}
	return nil
}
