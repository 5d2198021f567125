package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/kurz-links/kurz/services/analytics"
	"github.com/kurz-links/kurz/services/create"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/transfer/backup"
)

// checkCommand needs no server, and refuses a directory that one is using.
type checkCommand struct {
	DataDir string `default:"./kurz-data" help:"The data directory of a stopped server."`
	Salvage string `env:"-" placeholder:"FILE" help:"Also back up everything that can still be read, to a new file. A backup contains secrets."`
	Region  string `placeholder:"NAME" help:"The server's region, to record in the --salvage backup. By default, local."`
	JSON    bool   `name:"json" env:"-" help:"Print JSON."`
}

// checkReport is what a check found.
type checkReport struct {
	Sound        bool          `json:"sound"`
	DamagedFiles []damagedFile `json:"damaged_files"`
	// Contents is what could be read. Without --salvage, it leaves out a database that can't be opened.
	Contents backup.Summary `json:"contents"`
}

type damagedFile struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
}

func (c *checkCommand) Run(ctx context.Context) (err error) {
	if _, err := os.Stat(datadir.Store(c.DataDir)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no store; give the server's --data-dir", c.DataDir)
	}
	if _, err := os.Lstat(c.Salvage); c.Salvage == "-" || err == nil {
		return usagef("--salvage needs the name of a file that does not exist yet, so that it replaces no earlier backup")
	}
	if _, err := os.Stat(datadir.RestoreMarker(c.DataDir)); err == nil {
		return store.ErrUnfinishedRestore
	}
	unlock, err := datadir.LockToRead(c.DataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	offline, err := embedded.Check(datadir.Store(c.DataDir))
	if err != nil {
		return err
	}
	defer offline.Close()
	others, err := datadir.CheckOtherFiles(c.DataDir)
	if err != nil {
		return err
	}

	report := checkReport{DamagedFiles: []damagedFile{}}
	if err := analytics.CheckArchive(ctx, datadir.Archive(c.DataDir), func(path string, problem error) {
		if !slices.ContainsFunc(others, func(p embedded.Problem) bool { return p.Path == path }) {
			others = append(others, embedded.Problem{Path: path, Detail: "holds raw clicks that can't all be read; delete it: " + problem.Error()})
		}
	}); err != nil {
		return err
	}
	for _, p := range append(offline.Problems, others...) {
		report.DamagedFiles = append(report.DamagedFiles, damagedFile{p.Path, p.Detail})
	}
	if report.Contents, err = c.readRecords(ctx, offline); err != nil {
		c.printFiles(os.Stderr, &report)
		return err
	}
	report.Sound = len(report.DamagedFiles) == 0 && report.Contents.Damaged == 0
	if err := c.print(&report); err != nil || report.Sound {
		return err
	}
	remedy := "to save all that can still be read, add --salvage FILE"
	if c.Salvage != "" {
		remedy = "load that file or an earlier backup into a new directory with `kurz restore`"
	}
	return WithExitCode(ExitDamage, fmt.Errorf("the data directory %s is damaged; %s", c.DataDir, remedy))
}

// readRecords reads all records by taking a backup, which it saves if --salvage is set.
func (c *checkCommand) readRecords(ctx context.Context, offline *embedded.Offline) (summary backup.Summary, err error) {
	// Catch signals, so that the temporary files are removed.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if c.Salvage != "" {
		if offline.Scratch, err = os.MkdirTemp(filepath.Dir(c.Salvage), ".kurz-salvage-*"); err != nil {
			return summary, fmt.Errorf("write %s: %w", c.Salvage, errors.Unwrap(err))
		}
		defer os.RemoveAll(offline.Scratch)
	}
	err = backup.Pipe(ctx, create.BackupSource(offline, cmp.Or(c.Region, "local")), func(in io.Reader) (err error) {
		if c.Salvage == "" {
			summary, err = backup.Verify(in)
		} else {
			_, summary, err = saveBackup(in, c.Salvage)
		}
		return err
	})
	return summary, err
}

func (c *checkCommand) print(r *checkReport) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	c.printFiles(os.Stdout, r)
	printDamage(os.Stdout, "Unreadable", &r.Contents)
	if r.Sound {
		fmt.Printf("The data directory %s is sound: %s.\n", c.DataDir, describeContents(&r.Contents))
	}
	if c.Salvage != "" {
		fmt.Printf("Saved to %s: %s.\n", c.Salvage, describeContents(&r.Contents))
	}
	return nil
}

func (*checkCommand) printFiles(out io.Writer, r *checkReport) {
	for _, f := range r.DamagedFiles {
		fmt.Fprintln(out, printable(f.Path+" "+f.Problem))
	}
}
