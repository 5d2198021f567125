// Command bench measures the built binaries on loopback, beside their peers, and prints Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kurz-links/kurz/services/e2e/cmd/bench/internal/load"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
)

// sectionLimit allows for loading the largest data set on a slow machine.
const sectionLimit = 60 * time.Minute

// section measures some rows of the table.
type section struct {
	name string
	run  func(*bench, context.Context) error
	// fixed marks a section that -quick can't shrink, and therefore skips.
	fixed bool
	// onRequest marks a section that does not run by default.
	onRequest bool
}

var sections = []section{
	{name: "load", run: (*bench).loadAll, onRequest: true},
	{name: "edge", run: (*bench).edge},
	{name: "serve", run: (*bench).serve},
	{name: "connect", run: (*bench).connect},
	{name: "latency", run: (*bench).latency},
	{name: "split", run: (*bench).split},
	{name: "scale", run: (*bench).scale},
	{name: "hitrate", run: (*bench).hitRate},
	{name: "creates", run: (*bench).creates},
	{name: "analytics", run: (*bench).analytics, fixed: true},
	{name: "query", run: (*bench).query, fixed: true},
	{name: "groups", run: (*bench).groups},
	{name: "raw", run: (*bench).raw},
	{name: "list", run: (*bench).list},
	{name: "disk", run: (*bench).disk},
	{name: "import", run: (*bench).transfer},
	{name: "tiers", run: (*bench).tiers},
	{name: "bill", run: (*bench).bill},
	{name: "plot", run: (*bench).plot, onRequest: true},
}

// sizes is how much work the sections do.
type sizes struct {
	runs int
	run  time.Duration
	// links is the largest data set. The others are fractions of it.
	links int
	// splitLinks is how many links the stand-in for DynamoDB gets.
	splitLinks int
	flush      time.Duration
}

var (
	fullSizes  = sizes{runs: 5, run: 2 * time.Second, links: 10_000_000, splitLinks: 5000, flush: 10 * time.Second}
	quickSizes = sizes{runs: 1, run: 500 * time.Millisecond, links: 100_000, splitLinks: 300, flush: time.Second}
)

// bench is what the sections share.
type bench struct {
	sizes
	report
	cores
	root, cache, plotFile string
	binaries              rig.Binaries
	// loader is this checkout's kurz, whose sources the key of the cached data sets covers.
	loader string

	// dir is the running section's temporary directory, on the same disk as the cache.
	dir string
	// cleanups end what the running section started.
	cleanups []func() error
}

func main() {
	var err error
	if len(os.Args) == 2 && os.Args[1] == load.Argument {
		err = load.Serve(os.Stdin, os.Stdout)
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var (
		b     bench
		given sizes
		err   error
	)
	if b.root, err = rig.Root(); err != nil {
		return err
	}
	b.binaries = rig.BinariesIn(filepath.Join(b.root, "bin"))
	b.loader = b.binaries.Kurz
	flag.StringVar(&b.binaries.Kurz, "kurz", b.loader, "the kurz `binary` to measure; data sets are always loaded by the default one")
	only := flag.String("only", "", "the sections to run, comma-separated, of: "+sectionNames())
	quick := flag.Bool("quick", false, "use tiny sizes, to see that everything runs")
	plot := flag.Bool("plot", false, "also run the section plot, which writes docs/images/latency.svg")
	flag.StringVar(&b.cache, "cache", filepath.Join(b.root, ".bin", "bench-data"), "where loaded data directories are kept")
	flag.IntVar(&given.runs, "runs", fullSizes.runs, "how many runs each server gets")
	flag.DurationVar(&given.run, "run", fullSizes.run, "how long a run lasts")
	flag.IntVar(&given.links, "links", fullSizes.links, "the largest embedded data set; the others are fractions of it")
	flag.IntVar(&given.splitLinks, "split-links", fullSizes.splitLinks, "how many links the split deployment gets")
	flag.Parse()
	b.sizes = fullSizes
	if *quick {
		b.sizes = quickSizes
	}
	flag.Visit(func(f *flag.Flag) { b.override(f.Name, given) })
	if b.runs < 1 || b.run < 100*time.Millisecond || b.links < 10_000 || b.splitLinks < 100 || flag.NArg() > 0 {
		return errors.New("give only flags, and at least -runs 1, -run 100ms, -links 10000 and -split-links 100")
	}
	chosen, err := choose(*only, *quick, *plot)
	if err != nil {
		return err
	}
	if b.cores, err = findCores(); err != nil {
		return err
	}
	if b.cache, err = filepath.Abs(b.cache); err != nil {
		return err
	}
	if b.binaries.Kurz, err = filepath.Abs(b.binaries.Kurz); err != nil {
		return err
	}
	if _, err := os.Stat(b.binaries.Kurz); err != nil {
		return fmt.Errorf("%w; run `make build`, or set -kurz", err)
	}
	b.plotFile = filepath.Join(b.root, "docs", "images", "latency.svg")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return b.runAll(ctx, chosen)
}

func (s *sizes) override(flag string, given sizes) {
	switch flag {
	case "runs":
		s.runs = given.runs
	case "run":
		s.run = given.run
	case "links":
		s.links = given.links
	case "split-links":
		s.splitLinks = given.splitLinks
	}
}

func sectionNames() string {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

func choose(only string, quick, plot bool) ([]section, error) {
	named := strings.FieldsFunc(only, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range named {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			return nil, fmt.Errorf("there is no section %q; choose from %s", name, sectionNames())
		}
	}
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		usual := len(named) == 0 && !s.onRequest && (!quick || !s.fixed)
		return !usual && !slices.Contains(named, s.name) && (!plot || s.name != "plot")
	}), nil
}

// runAll runs the sections, and fails if any of them failed. A missed target is not a failure.
func (b *bench) runAll(ctx context.Context, chosen []section) error {
	var failed []string
	for _, s := range chosen {
		if ctx.Err() != nil {
			break
		}
		start, before := time.Now(), len(b.rows)
		progress("%s", s.name)
		if err := b.runSection(ctx, s); err != nil {
			failed = append(failed, s.name)
			progress("%s failed: %v", s.name, err)
			cause, _, _ := strings.Cut(err.Error(), "\n")
			b.add(row{work: fmt.Sprintf("Section `%s`: %s", s.name, cause), outcome: "**failed**"})
		}
		for _, r := range b.rows[before:] {
			progress("  %s", strings.Join(r.cells(), " | "))
		}
		progress("  took %.0f s", time.Since(start).Seconds())
	}
	fmt.Printf("\n%s\n\n%s", b.describeMachine(), b.markdown())
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

func (b *bench) runSection(ctx context.Context, s section) (err error) {
	if err := os.MkdirAll(b.cache, 0o700); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.cache, "run-"); err != nil {
		return err
	}
	// The garbage collector would otherwise run often, on the core that the generator needs.
	debug.SetGCPercent(400)
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			err = errors.Join(err, cleanup())
		}
		b.cleanups = nil
		err = errors.Join(err, os.RemoveAll(b.dir), b.useAllCores())
	}()
	ctx, cancel := context.WithTimeout(ctx, sectionLimit)
	defer cancel()
	return s.run(b, ctx)
}

// atEnd registers cleanup to be called when the section ends.
func (b *bench) atEnd(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
