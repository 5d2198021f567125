package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const (
	sampleDir   = "/data"
	footerBytes = 57
	// One block of a sample holds no more links than these.
	maxLinksPerBlock = 40
)

// sample is a store that has been opened several times, together with the writes that it acknowledged.
type sample struct {
	fs        *vfs.MemFS
	links     map[string]link.Link
	documents map[string]store.Document
	clicks    map[string]int64
}

// newSample creates a store with records in the last level, in several tables of level 0, and in the log.
// Some have an older version in a lower level. Unless clean is set, the store ends as if it had crashed half
// a second after the last write.
func newSample(t *testing.T, clean bool) *sample {
	s := &sample{fs: vfs.NewCrashableMem(), links: map[string]link.Link{}, documents: map[string]store.Document{}, clicks: map[string]int64{}}
	db, random := openOn(t, s.fs, sampleDir), rand.New(rand.NewPCG(1, 2))
	for round := range 4 {
		if round == 1 {
			must(t, db.Close())
			db = openOn(t, s.fs, sampleDir)
		}
		s.write(t, db, random, round)
		for _, d := range db.databases {
			d.compactions.mu.Lock()
			d.compactions.suspended = round > 0
			d.compactions.mu.Unlock()
			if round < 3 {
				must(t, errors.Join(db.counters.lockAndFlushJournal(), d.Flush()))
			}
			if round == 0 {
				must(t, d.Compact(t.Context(), nil, []byte{0xff}, false))
			}
		}
	}
	if clean {
		must(t, db.Close())
	}
	for _, d := range db.databases {
		must(t, errors.Join(d.witness.save(), syncDir(s.fs, d.dir)))
	}
	s.fs = s.fs.CrashClone(vfs.CrashCloneCfg{})
	return s
}

func (s *sample) write(t *testing.T, db *DB, random *rand.Rand, round int) {
	stores, ctx, earlier := db.Stores(), t.Context(), slices.Sorted(maps.Keys(s.links))
	for i := range 100 {
		l, err := stores.Links.Insert(ctx, newLink(fmt.Sprintf("%08x", random.Uint32())))
		must(t, err)
		s.links[l.Code] = l
		if round > 0 && i%5 == 0 {
			l = s.links[earlier[random.IntN(len(earlier))]]
			l.Version, l.URL, l.LastWrite.Token = l.Version+1, fmt.Sprint(l.URL, "/", round), link.NewToken()
			must(t, stores.Links.Replace(ctx, l))
			s.links[l.Code] = l
		}
		if i%4 == 0 {
			d := store.Document{Collection: "c", ID: fmt.Sprint(random.IntN(60)), Token: link.NewToken(), Body: []byte(l.URL)}
			must(t, stores.Control.CompareAndSwap(ctx, s.documents[d.ID].Token, d))
			s.documents[d.ID] = d
		}
		must(t, stores.Counters.Apply(ctx, "s", fmt.Sprintf("%d%03d", round, i), storetest.Clicks(l.Ref, clickstats.Bucket{Start: 60, Counts: clickstats.Counts{Clicks: 1}})))
		s.clicks[l.Code]++
	}
}

// contents returns every file under dir.
func contents(t *testing.T, fs vfs.FS, dir string) map[string]string {
	names, err := fs.List(dir)
	must(t, err)
	files := map[string]string{}
	for _, name := range names {
		name = path.Join(dir, name)
		info, err := fs.Stat(name)
		if must(t, err); info.IsDir() {
			maps.Copy(files, contents(t, fs, name))
			continue
		}
		content, err := readFile(fs, name)
		must(t, err)
		files[name] = string(content)
	}
	return files
}

// corruption is one way to damage one file. A nil content removes the file.
type corruption struct {
	name, path string
	content    []byte
	// mayBeUnused is set for bytes that may mean nothing: those of a table's footer, which is padded, and
	// those of a log, which may be a reused file that is longer than its records.
	mayBeUnused bool
}

// corruptions returns, for each file, its removal and several flipped bits and truncations.
func corruptions(files map[string]string, random *rand.Rand) (all []corruption) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		content := files[path]
		all = append(all, corruption{name: "removed", path: path})
		if content == "" {
			continue
		}
		mayBeUnused := func(at int) bool {
			return at > 0 && strings.HasSuffix(path, ".log") || at >= len(content)-footerBytes && strings.HasSuffix(path, ".sst")
		}
		for _, at := range []int{0, random.IntN(len(content)), random.IntN(len(content)), len(content) - 1 - random.IntN(min(len(content), 600))} {
			flipped := []byte(content)
			flipped[at] ^= 1 << random.IntN(8)
			all = append(all, corruption{fmt.Sprint("flipped at ", at), path, flipped, mayBeUnused(at)})
		}
		for _, at := range []int{0, random.IntN(len(content)), len(content) - 1} {
			all = append(all, corruption{fmt.Sprint("cut at ", at), path, []byte(content)[:at:at], at > 0 && strings.HasSuffix(path, ".log")})
		}
	}
	return all
}

func (h corruption) apply(t *testing.T, fs *vfs.MemFS) *vfs.MemFS {
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	if must(t, fs.Remove(h.path)); h.content != nil {
		must(t, replaceFile(fs, h.path, slices.Clone(h.content)))
	}
	return fs
}

// verify fails unless each record is as acknowledged or reads as damaged. It returns the links that can be read.
func (s *sample) verify(t *testing.T, db *DB) (readable map[string]bool, damaged int) {
	stores, ctx, readable := db.Stores(), t.Context(), map[string]bool{}
	judge := func(what string, err error, right bool) {
		t.Helper()
		if errors.Is(err, envelope.ErrDamaged) {
			damaged++
		} else if err != nil || !right {
			t.Fatalf("%s is lost or wrong: %v", what, err)
		}
	}
	for code, want := range s.links {
		got, err := stores.Links.Get(ctx, want.Slot(), store.Strong)
		judge("the link "+code, err, got.URL == want.URL && got.Version == want.Version)
		readable[code] = err == nil
		if err != nil {
			if _, err := stores.Links.Insert(ctx, newLink(code)); err == nil {
				t.Fatalf("the code %s was given out again", code)
			}
		}
		totals, err := stores.Counters.Totals(ctx, []link.Ref{want.Ref})
		judge("the count of "+code, err, err == nil && totals[0].Clicks == s.clicks[code])
	}
	for id, want := range s.documents {
		got, err := stores.Control.Get(ctx, "c", id)
		judge("the document "+id, err, got.Token == want.Token)
	}
	return readable, damaged
}

// dumped returns the links in a dump, and whether it reports damage.
func dumped(t *testing.T, dump func(context.Context, func(store.Record) error) ([]string, error)) (links map[string]link.Link, damage bool) {
	links = map[string]link.Link{}
	_, err := dump(t.Context(), func(r store.Record) error {
		if r.Link != nil {
			if _, twice := links[r.Link.Code]; twice {
				t.Errorf("the dump has %s twice", r.Link.Code)
			}
			links[r.Link.Code] = *r.Link
		}
		damage = damage || r.Damage != nil
		return nil
	})
	must(t, err)
	return links, damage
}

func namesFile(problems []Problem, file string) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool {
		matches, _ := path.Match(p.Path, file)
		return matches
	})
}

// Three outcomes are allowed: no data is lost, the store refuses to open and changes nothing, or only the
// damaged records return errors.
func TestDamageToAnyFileLosesNothingSilently(t *testing.T) {
	for name, clean := range map[string]bool{"after a clean stop": true, "after a crash": false} {
		s := newSample(t, clean)
		for _, h := range corruptions(contents(t, s.fs, sampleDir), rand.New(rand.NewPCG(3, 4))) {
			t.Run(fmt.Sprintf("%s/%s %s", name, strings.TrimPrefix(h.path, sampleDir+"/"), h.name), func(t *testing.T) {
				fs := h.apply(t, s.fs)
				before := contents(t, fs, sampleDir)
				noProblems := s.checkAndSalvage(t, fs, h)
				if !maps.Equal(before, contents(t, fs, sampleDir)) {
					t.Fatal("the check changed a file")
				}
				if whole := s.start(t, fs, h, before); noProblems && !whole {
					t.Error("the check found nothing, and yet not all is there")
				}
			})
		}
	}
}

// start opens the damaged store, and reports whether all of its data is intact.
func (s *sample) start(t *testing.T, fs vfs.FS, h corruption, before map[string]string) bool {
	db, err := open(fs, sampleDir, Options{Log: quiet})
	if err != nil {
		refusal, ok := errors.AsType[*DamageError](err)
		if newer := errors.Is(err, envelope.ErrNewer) && path.Base(h.path) == formatFile; !newer && (!ok || !namesFile(refusal.Problems, h.path)) {
			t.Fatalf("the refusal does not name the file: %v", err)
		}
		if !maps.Equal(before, contents(t, fs, sampleDir)) {
			t.Fatal("the refusal changed a file")
		}
		return false
	}
	defer func() { must(t, db.Close()) }()
	readable, damaged := s.verify(t, db)
	isTable, maxPerBlock := strings.HasSuffix(h.path, ".sst"), maxLinksPerBlock
	if isTable && damaged > 0 && strings.Contains(h.path, "/counters/") {
		maxPerBlock = s.countsInDamagedBlock(t, db, h.path)
	}
	if damaged > maxPerBlock || damaged > 0 && (!isTable || db.DamagedFiles() != 1) {
		t.Fatalf("%d records read as damaged, and %d files are known to be", damaged, db.DamagedFiles())
	}
	write(t, db, newLink("new"))
	backedUp, reported := dumped(t, db.Stores().Backups.Dump)
	for code, ok := range readable {
		if ok && backedUp[code].URL != s.links[code].URL || !ok && !reported {
			t.Fatalf("the backup has %q for %s, and reports damage: %t", backedUp[code].URL, code, reported)
		}
	}
	return damaged == 0
}

// countsInDamagedBlock returns how many links have their total in the range of keys of a table's damaged block.
// A total is a sum over all tables, so that includes links which the block does not hold.
func (s *sample) countsInDamagedBlock(t *testing.T, db *DB, path string) (n int) {
	table, damage, err := db.counters.db.openTable(path)
	must(t, errors.Join(damage, err))
	defer func() { must(t, table.Close()) }()
	for _, l := range s.links {
		it, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
		must(t, err)
		it.SeekGE(appendSubjectKey(nil, totalPrefix, store.Subject{Link: l.Ref}), 0)
		if it.Close() != nil {
			n++
		}
	}
	return n
}

// checkAndSalvage reports whether the check found nothing.
func (s *sample) checkAndSalvage(t *testing.T, fs vfs.FS, h corruption) bool {
	offline, err := check(fs, sampleDir)
	must(t, err)
	defer func() { must(t, offline.Close()) }()
	// These do not count as damage: the lock file has no content, and a store of the first release has no
	// witness.
	harmless := path.Base(h.path) == "LOCK" || h.content == nil && strings.HasSuffix(h.path, witnessSuffix)
	if found := namesFile(offline.Problems, h.path); found == harmless && !h.mayBeUnused || len(offline.Problems) > 1 {
		t.Errorf("the check finds %v", offline.Problems)
	}

	offline.Scratch = "/scratch"
	salvaged, reported := dumped(t, offline.Dump)
	lost := 0
	for code, want := range s.links {
		if salvaged[code].URL != want.URL {
			lost++
		}
	}
	// A flip costs a block or a commit, unless it hits a table's index. A manifest holds no records.
	allowed := 0
	if inLinks := path.Base(path.Dir(h.path)) == "links"; inLinks && strings.HasSuffix(h.path, ".log") && strings.HasPrefix(h.name, "flipped") {
		allowed = 1
	} else if inLinks && (strings.HasSuffix(h.path, ".log") || strings.HasSuffix(h.path, ".sst")) {
		allowed = len(s.links)
		if !anyFatal(offline.Problems) {
			allowed = maxLinksPerBlock
		}
	}
	if lost > allowed || lost > 0 && !reported {
		t.Errorf("the salvage lacks %d links, and reports damage: %t", lost, reported)
	}
	return len(offline.Problems) == 0
}

func TestNoBitOfATablesFooterMisleads(t *testing.T) {
	fs, l := vfs.NewCrashableMem(), newLink("a")
	db := openOn(t, fs, sampleDir)
	write(t, db, l)
	must(t, errors.Join(db.records.db.Flush(), db.Close()))
	s := &sample{links: map[string]link.Link{l.Code: l}}
	for file, content := range contents(t, fs, sampleDir) {
		for bit := 0; strings.HasSuffix(file, ".sst") && bit < 8*footerBytes; bit++ {
			h := corruption{path: file, content: []byte(content)}
			h.content[len(content)-1-bit/8] ^= 1 << (bit % 8)
			corrupted := h.apply(t, fs)
			s.start(t, corrupted, h, contents(t, corrupted, sampleDir))
		}
	}
}

func TestSalvageWithoutAManifestHasEverything(t *testing.T) {
	for _, clean := range []bool{true, false} {
		s := newSample(t, clean)
		for file := range contents(t, s.fs, sampleDir) {
			if strings.Contains(file, "/MANIFEST-") {
				must(t, s.fs.Remove(file))
			}
		}
		offline, err := check(s.fs, sampleDir)
		must(t, err)
		offline.Scratch = "/scratch"
		restored := openOn(t, vfs.NewMem(), "restored")
		_, err = offline.Dump(t.Context(), func(r store.Record) error { return restored.Stores().Backups.Load(t.Context(), []store.Record{r}) })
		must(t, errors.Join(err, offline.Close()))
		if _, damaged := s.verify(t, restored); damaged > 0 {
			t.Errorf("%d records read as damaged", damaged)
		}
	}
}

// The first release kept no witness. A log that is cut short then looks like a crash, but all else is found.
func TestDamageIsFoundWithoutAWitness(t *testing.T) {
	s := newSample(t, true)
	for _, name := range []string{"links", "counters"} {
		must(t, s.fs.Remove(path.Join(sampleDir, name+witnessSuffix)))
	}
	must(t, syncDir(s.fs, sampleDir))
	files := contents(t, s.fs, sampleDir)
	var all []corruption
	for _, h := range corruptions(files, rand.New(rand.NewPCG(5, 6))) {
		if strings.Contains(h.path, "/MANIFEST-") || strings.HasSuffix(h.path, ".log") && strings.HasPrefix(h.name, "flipped") {
			all = append(all, h)
		}
	}
	for file, content := range files {
		for at := 0; strings.Contains(file, "links/MANIFEST-") && at < len(content); at += 3 {
			all = append(all, corruption{fmt.Sprint("cut at ", at), file, []byte(content)[:at:at], false})
		}
	}
	for _, h := range all {
		t.Run(h.path+" "+h.name, func(t *testing.T) {
			fs := h.apply(t, s.fs)
			before := contents(t, fs, sampleDir)
			db, err := open(fs, sampleDir, Options{Log: quiet})
			if err != nil {
				if !errors.Is(err, envelope.ErrDamaged) || !strings.Contains(err.Error(), path.Dir(h.path)) || !maps.Equal(before, contents(t, fs, sampleDir)) {
					t.Fatalf("the refusal changed a file, or does not say what is damaged: %v", err)
				}
				return
			}
			if _, damaged := s.verify(t, db); damaged > 0 {
				t.Errorf("%d records read as damaged", damaged)
			}
			must(t, db.Close())
		})
	}
}

func TestALostDatabaseIsNotRecreated(t *testing.T) {
	for _, lost := range [][]string{{"links"}, {"counters"}, {"links", "links" + witnessSuffix}} {
		fs := newSample(t, true).fs
		for _, name := range lost {
			must(t, fs.RemoveAll(path.Join(sampleDir, name)))
		}
		_, err := open(fs, sampleDir, Options{Log: quiet})
		if refusal, ok := errors.AsType[*DamageError](err); !ok || !namesFile(refusal.Problems, path.Join(sampleDir, lost[0])) {
			t.Errorf("without %v: %v", lost, err)
		}
	}
}

// A rollback to the first release leaves the witness as it was, and removes the files that it names.
func TestAWitnessThatAnotherReleaseDidNotUpdateIsIgnored(t *testing.T) {
	s := newSample(t, true)
	witnessPath := path.Join(sampleDir, "links"+witnessSuffix)
	stale, err := readFile(s.fs, witnessPath)
	must(t, err)
	db := openOn(t, s.fs, sampleDir)
	s.write(t, db, rand.New(rand.NewPCG(7, 8)), 5)
	must(t, errors.Join(db.Close(), replaceFile(s.fs, witnessPath, stale)))
	if _, damaged := s.verify(t, openOn(t, s.fs, sampleDir)); damaged > 0 {
		t.Errorf("%d records read as damaged", damaged)
	}
}

// flipRecord damages the block of a table that holds a link's record.
func flipRecord(t *testing.T, fs *vfs.MemFS, marker string) {
	for file, content := range contents(t, fs, sampleDir) {
		if at := strings.Index(content, marker); at >= 0 && strings.HasSuffix(file, ".sst") {
			flipped := []byte(content)
			flipped[at] ^= 1
			must(t, replaceFile(fs, file, flipped))
			return
		}
	}
	t.Fatal("no table has the record")
}

// withDamagedTable returns a store in whose first level a table has a damaged block.
func withDamagedTable(t *testing.T, d store.Document) *vfs.MemFS {
	fs := vfs.NewMem()
	db := openOn(t, fs, sampleDir)
	for i := range 200 {
		write(t, db, newLink(fmt.Sprintf("code%03d", i)))
	}
	must(t, db.Stores().Control.CompareAndSwap(t.Context(), link.Token{}, d))
	must(t, errors.Join(db.records.db.Flush(), db.Close()))
	flipRecord(t, fs, string(d.Body))
	return fs
}

func incompressibleDocument() store.Document {
	return store.Document{Collection: "domains", ID: "a", Token: link.NewToken(), Body: []byte("q8Zk3-Vw!p0")}
}

func TestWritesGoOnPastADamagedTable(t *testing.T) {
	db := openOn(t, withDamagedTable(t, incompressibleDocument()), sampleDir)
	d := db.records.db
	for i := range 2 * maxSublevels {
		write(t, db, newLink(fmt.Sprint("new", i)))
		// This key makes the table overlap the damaged block.
		must(t, errors.Join(d.Set([]byte{controlPrefix}, nil, nil), d.Flush()))
		d.checkCompactions()
	}
	eventually.True(t, "a compaction to fail", func() bool { return d.Metrics().Compact.FailedCount > 0 })
	m := d.Metrics()
	// With pauses that double from about a second, ten failures take several minutes.
	if m.Levels[0].Sublevels < maxSublevels || m.Compact.FailedCount > 10 || db.DamagedFiles() != 1 {
		t.Errorf("%d sublevels, %d failed compactions, %d damaged files", m.Levels[0].Sublevels, m.Compact.FailedCount, db.DamagedFiles())
	}
	if links, _ := dumped(t, db.Stores().Backups.Dump); len(links) != 200+2*maxSublevels {
		t.Errorf("the backup has %d links", len(links))
	}
}

func TestDamageToEssentialDocumentsRefusesTheStart(t *testing.T) {
	fs := withDamagedTable(t, incompressibleDocument())
	before := contents(t, fs, sampleDir)
	_, err := open(fs, sampleDir, Options{Log: quiet, Essential: []string{"domains"}})
	refusal, ok := errors.AsType[*DamageError](err)
	if !ok || !strings.HasSuffix(refusal.Problems[0].Path, ".sst") || !maps.Equal(before, contents(t, fs, sampleDir)) {
		t.Errorf("got %v", err)
	}
}

func TestDailyCheckFindsDamageThatNobodyReads(t *testing.T) {
	db := openOn(t, withDamagedTable(t, incompressibleDocument()), sampleDir)
	if n := db.DamagedFiles(); n != 0 {
		t.Fatalf("%d damaged files are known before the check", n)
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- db.VerifyDaily(ctx) }()
	eventually.True(t, "the check to find the damage", func() bool { return db.DamagedFiles() == 1 })
	stop()
	must(t, <-done)
}
