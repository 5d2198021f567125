package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// depth is how much of each table an inspection reads.
type depth bool

const (
	// metadataOnly reads a table's index, filter and footer, without which none of its records can be found.
	metadataOnly depth = false
	// allBlocks also reads its records.
	allBlocks depth = true
)

// holdsNoData ends the description of a damaged file that kurz can do without.
const holdsNoData = "; it holds no data, and may be deleted"

// inspection collects the problems of one database.
type inspection struct {
	*database
	files    map[fileKind][]numberedFile
	problems []Problem
	// brokenManifest is the manifest's path if its last record can't be read and there is no witness to tell
	// whether a crash explains that.
	brokenManifest string
}

// inspect returns the problems of d's files, without changing any file. It leaves d open for reading, unless
// d is new or a problem is fatal.
func (d *database) inspect(depth depth) ([]Problem, error) {
	files, err := listFiles(d.fs, d.dir)
	if err != nil {
		return nil, err
	}
	if options := files[optionsFile]; len(options) > 0 {
		d.previousStart = options[len(options)-1].number
	}
	in := &inspection{database: d, files: files}
	err = in.run(depth)
	if d.DB != nil && (err != nil || anyFatal(in.problems)) {
		err = errors.Join(err, d.Close())
		d.DB = nil
	}
	return in.problems, err
}

func (in *inspection) run(depth depth) error {
	marks, err := in.readMarks()
	if err != nil {
		return err
	}
	hasFormatFile, err := in.checkFormat(marks, depth)
	if err != nil {
		return err
	}
	// With none of these, the database is new, or its first start was interrupted before it acknowledged any
	// write.
	if marks == nil && !hasFormatFile && len(in.files[sstableFile]) == 0 && !in.hasWrittenLog() {
		return nil
	}
	manifest, err := in.checkMarkers()
	if err != nil {
		return err
	}
	if marks != nil {
		err = in.compareMarks(marks, manifest)
	} else {
		err = in.checkLogsWithoutWitness(manifest)
	}
	if err != nil {
		return err
	}
	if !anyFatal(in.problems) {
		if err := in.open(); err != nil {
			return err
		}
	}
	if in.DB == nil {
		return in.checkAllTables(depth)
	}
	live, err := in.liveTables()
	if err != nil {
		return err
	}
	if marks == nil {
		if err := in.checkManifestWithoutWitness(manifest, live); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(live)) {
		if err := in.checkTable(path, depth); err != nil {
			return err
		}
	}
	return nil
}

// report adds a problem. If the file has been reported before, it keeps its first description.
func (in *inspection) report(path, detail string, fatal bool) {
	if i := slices.IndexFunc(in.problems, func(p Problem) bool { return p.Path == path }); i >= 0 {
		in.problems[i].fatal = in.problems[i].fatal || fatal
		return
	}
	in.problems = append(in.problems, Problem{Path: path, Detail: detail, fatal: fatal})
}

// readMarks returns the marks in the witness file, or nil if there is no witness that can be trusted.
func (in *inspection) readMarks() (map[string]syncMark, error) {
	marks, err := readWitness(in.fs, in.witness.path)
	if errors.Is(err, envelope.ErrDamaged) {
		in.report(in.witness.path, "does not match its checksum"+holdsNoData, false)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Each start writes an options file. If the newest one is newer than every file in the witness, then a
	// release that keeps no witness has used the database since, and the witness is out of date.
	var newest uint64
	for name := range marks {
		_, number := parseFileName(name)
		newest = max(newest, number)
	}
	if in.previousStart > newest {
		return nil, nil
	}
	return marks, nil
}

// checkFormat reports whether the database has a format file.
func (in *inspection) checkFormat(marks map[string]syncMark, depth depth) (hasFormatFile bool, err error) {
	version, err := readFormat(in.fs, in.dir, in.format)
	path := in.fs.PathJoin(in.dir, formatFile)
	if written, known := marks[formatFile]; known && depth == allBlocks && errors.Is(err, envelope.ErrNewer) {
		// The higher version may be the result of a flipped bit.
		if differs, _ := written.compare(in.fs, path); differs != "" {
			in.report(path, fmt.Sprintf("%s, and says that the %v", differs, err), true)
			return true, nil
		}
	}
	if errors.Is(err, envelope.ErrDamaged) {
		in.report(path, "holds no version; unless a later release has used this directory, it may be deleted", true)
		return true, nil
	}
	return version > 0, err
}

func (in *inspection) hasWrittenLog() bool {
	return slices.ContainsFunc(in.files[logFile], func(f numberedFile) bool {
		info, err := in.fs.Stat(f.path)
		return err != nil || info.Size() > 0
	})
}

// checkMarkers checks the empty marker files whose names tell pebble its format and its current manifest.
// Without them, pebble would create a new database over the old one. It returns the manifest's path, if
// known.
func (in *inspection) checkMarkers() (manifest string, err error) {
	if len(in.files) == 0 {
		in.report(in.dir, "is missing or empty", true)
		return "", nil
	}
	desc, err := pebble.Peek(in.dir, in.fs)
	if err != nil {
		return "", err
	}
	if !desc.Exists {
		in.report(in.fs.PathJoin(in.dir, "marker.manifest.*"), isMissing, true)
	}
	if desc.FormatMajorVersion == pebble.FormatDefault {
		in.report(in.fs.PathJoin(in.dir, "marker.format-version.*"), isMissing, true)
	}
	return desc.ManifestFilename, nil
}

// compareMarks reports the files that differ from their marks. It copies the marks that match into the
// witness, which the writable database goes on to maintain.
func (in *inspection) compareMarks(marks map[string]syncMark, manifest string) error {
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		path := in.fs.PathJoin(in.dir, name)
		differs, err := marks[name].compare(in.fs, path)
		kind, _ := parseFileName(name)
		switch {
		case err != nil:
			return err
		case differs == "":
			in.witness.marks[name] = marks[name]
		case kind == logFile || path == manifest:
			in.report(path, differs, true)
		case differs == isMissing:
			in.report(path, differs+"; it held no data", false)
		default:
			in.report(path, differs+holdsNoData, false)
		}
	}
	return nil
}

// inconsistentTable extracts the file number from pebble's error about a table that is missing or whose size
// differs from the one in the manifest.
var inconsistentTable = regexp.MustCompile(`(?m)^L\d: (\d+): `)

// open opens the database read-only. If pebble refuses because of the files' contents, it reports a problem
// and returns nil.
func (in *inspection) open() error {
	err := in.openReadOnly()
	if err == nil || errors.Is(err, os.ErrPermission) {
		return err
	}
	if in.brokenManifest != "" {
		in.report(in.brokenManifest, "is damaged or cut short in its last record", true)
		return nil
	}
	if tables := inconsistentTable.FindAllStringSubmatch(err.Error(), -1); tables != nil {
		for _, table := range tables {
			path, detail := in.fs.PathJoin(in.dir, table[1]+".sst"), "does not have the size that was written"
			if _, err := in.fs.Stat(path); errors.Is(err, os.ErrNotExist) {
				detail = isMissing
			}
			in.report(path, detail, true)
		}
		return nil
	}
	if options := in.files[optionsFile]; len(options) > 0 {
		path := options[len(options)-1].path
		if text, err := readFile(in.fs, path); err == nil && in.pebbleOptions(in.fs).CheckCompatibility(in.dir, string(text)) != nil {
			in.report(path, "can't be understood"+holdsNoData, true)
			return nil //nolint:nilerr // The cause has been reported as a problem.
		}
	}
	in.report(in.dir, "can't be opened: "+err.Error(), true)
	return nil
}

// liveTables returns the tables that the manifest lists, by their paths.
func (d *database) liveTables() (map[string]pebble.SSTableInfo, error) {
	levels, err := d.SSTables()
	live := map[string]pebble.SSTableInfo{}
	for _, table := range slices.Concat(levels...) {
		live[d.fs.PathJoin(d.dir, table.FileNum.String()+".sst")] = table
	}
	return live, err
}

// checkAllTables checks every table in the directory. It is used when the manifest's list is not available.
func (in *inspection) checkAllTables(depth depth) error {
	if depth == metadataOnly {
		return nil
	}
	for _, f := range in.files[sstableFile] {
		if err := in.checkTable(f.path, depth); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) checkTable(path string, depth depth) error {
	p, err := in.verifyTable(context.Background(), path, depth, nil)
	if p != nil {
		in.report(p.Path, p.Detail, p.fatal)
	}
	return err
}

// readEssential reads the keys that a server needs in order to start. If that fails, it returns the damaged
// file.
func (d *database) readEssential(collections []string) []Problem {
	if d.DB == nil {
		return nil
	}
	for _, prefix := range d.essential(collections) {
		err := scan(d.DB, prefix, prefixEnd(prefix), func(_, _ []byte) (bool, error) { return true, nil })
		if err == nil {
			continue
		}
		path := d.dir
		if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
			path = info.Path
		} else if known := d.damaged.problems(d.fs); len(known) > 0 {
			path = known[0].Path
		}
		return []Problem{{Path: path, Detail: "is damaged where it holds data that a server can't do without", fatal: true}}
	}
	return nil
}
