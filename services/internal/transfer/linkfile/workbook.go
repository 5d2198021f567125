package linkfile

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kurz-links/kurz/services/internal/transfer/spool"
)

// workbook is an XLSX file, read as a stream with encoding/xml.
//
// excelize is not used, because its row iterator returns neither hyperlinks nor the types of cells. The
// calls that do return them load the whole sheet: 269 MiB for 120,000 rows of five cells (v2.11.1).
type workbook struct {
	parts  map[string]*zip.File
	sheets []*sheet
	// texts holds the shared strings, and after them the targets of hyperlinks. Text i ends at textEnds[i].
	texts         *spool.Spool
	textEnds      []uint32
	sharedStrings int
	// formats has the number format of each cell style.
	formats  []numberFormat
	from1904 bool
}

// numberFormat is what an import needs to know about the way a number is shown.
type numberFormat struct {
	date, scientific bool
	// digits is the width to which the number is padded with zeros.
	digits int
}

// relationship is a reference from one part of a workbook to another part, or to a URL.
type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// damagedError is about a part of a workbook that cannot be read, or is past a limit.
type damagedError struct{ error }

func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

func (f *File) openWorkbook(archive *zip.Reader, mainPart string) (*table, error) {
	b := &workbook{parts: map[string]*zip.File{}, texts: f.newSpool()}
	for _, part := range archive.File {
		b.parts[partName(part.Name)] = part
	}
	if err := b.load(mainPart); err != nil {
		return nil, err
	}
	want := f.options.Sheet
	if want == "" {
		return b.chooseSheet(f.options)
	}
	var names []string
	for _, s := range b.sheets {
		names = append(names, s.Name)
	}
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(trim(name), trim(want)) })
	if n, err := strconv.Atoi(want); i < 0 && err == nil && n <= len(names) {
		i = n - 1
	}
	if i < 0 {
		return nil, fmt.Errorf("--sheet %q: the workbook has only %s", want, quoteAll(names))
	}
	return b.sheets[i].open(f.options.Columns)
}

// chooseSheet finds the one visible sheet that holds links. It prefers sheets with rows, then those with a header.
func (b *workbook) chooseSheet(o Options) (*table, error) {
	var (
		best    *table
		names   []string
		top     int
		failure = errEmpty
	)
	for _, s := range b.sheets {
		if s.State == "hidden" || s.State == "veryHidden" {
			continue
		}
		t, err := s.open(o.Columns)
		if _, damaged := errors.AsType[damagedError](err); damaged {
			return nil, err
		} else if err == nil {
			_, err = newLayout(t, o)
		}
		if err != nil {
			if errors.Is(failure, errEmpty) {
				failure = fmt.Errorf("sheet %s: %w", quote(s.Name), err)
			}
			continue
		}
		rank := 3
		if len(t.sample) == 0 {
			rank = 1
		} else if t.headerless {
			rank = 2
		}
		if rank > top {
			best, top, names = t, rank, nil
		}
		if rank == top {
			names = append(names, s.Name)
		}
	}
	switch {
	case best == nil:
		return nil, failure
	case len(names) > 1:
		return nil, fmt.Errorf("the sheets %s all hold links; import them one at a time with --sheet NAME", quoteAll(names))
	case len(b.sheets) > 1:
		best.notes = append(best.notes, fmt.Sprintf("Only the sheet %s was read; --sheet names another.", quote(names[0])))
	}
	return best, nil
}

// relationships returns the part that lists what another part refers to.
func (b *workbook) relationships(part string) *zip.File {
	return b.parts[path.Join(path.Dir(part), "_rels", path.Base(part)+".rels")]
}

// load reads everything but the sheets' rows.
func (b *workbook) load(mainPart string) error {
	dir := path.Dir(mainPart)
	// byID also has each part under its type.
	byID := map[string]string{"sharedStrings": path.Join(dir, "sharedstrings.xml"), "styles": path.Join(dir, "styles.xml")}
	err := decodeEach(b.relationships(mainPart), "Relationship", maxZipEntries, func(r *relationship) error {
		if !strings.HasPrefix(r.Target, "/") {
			r.Target = path.Join(dir, r.Target)
		}
		if len(r.ID)+len(r.Type)+len(r.Target) < 1000 {
			byID[r.ID], byID[path.Base(r.Type)] = partName(r.Target), partName(r.Target)
		}
		return nil
	})
	type properties struct {
		Date1904 string `xml:"date1904,attr"`
	}
	err = cmp.Or(err,
		decodeEach(b.parts[mainPart], "sheets/sheet", maxSheets, func(s *sheet) error {
			b.sheets = append(b.sheets, &sheet{Name: fmt.Sprintf("%.100s", s.Name), State: fmt.Sprintf("%.10s", s.State), book: b, part: byID[s.ID]})
			return nil
		}),
		decodeEach(b.parts[mainPart], "workbook/workbookPr", 1, func(p *properties) error {
			b.from1904 = yes[p.Date1904]
			return nil
		}),
		b.loadStyles(b.parts[byID["styles"]]),
		decodeEach(b.parts[byID["sharedStrings"]], "si", maxSharedStrings, func(text *richText) error { return b.addText(text.String()) }),
	)
	b.sharedStrings = len(b.textEnds)
	return err
}

// formatLiteral matches the parts of a number format that are not placeholders.
var formatLiteral = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].|general`)

func (b *workbook) loadStyles(part *zip.File) error {
	type style struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	custom := map[int]numberFormat{}
	err := decodeEach(part, "numFmts/numFmt", maxStyles, func(s *style) error {
		code := formatLiteral.ReplaceAllString(strings.ToLower(s.Code), "")
		format := numberFormat{date: strings.ContainsAny(code, "ymdhs"), scientific: strings.Contains(code, "e+")}
		if strings.Trim(code, "0") == "" {
			format.digits = min(len(code), 64)
		}
		custom[s.ID] = format
		return nil
	})
	return cmp.Or(err, decodeEach(part, "cellXfs/xf", maxStyles, func(s *style) error {
		format, ok := custom[s.ID]
		if id := s.ID; !ok { // The standard fixes the meaning of these numbers.
			format.date = id >= 14 && id <= 22 || id >= 27 && id <= 36 || id >= 45 && id <= 47 || id >= 50 && id <= 58
			format.scientific = id == 11 || id == 48
		}
		b.formats = append(b.formats, format)
		return nil
	}))
}

func (b *workbook) addText(text string) error {
	if b.texts.Size()+int64(len(text)) >= maxBytes {
		return errTooLarge
	}
	_, err := b.texts.Write([]byte(text))
	b.textEnds = append(b.textEnds, uint32(b.texts.Size()))
	return err
}

func (b *workbook) text(i int) (string, error) {
	var start uint32
	if i > 0 {
		start = b.textEnds[i-1]
	}
	text := make([]byte, b.textEnds[i]-start)
	_, err := io.ReadFull(io.NewSectionReader(b.texts, int64(start), int64(len(text))), text)
	return string(text), err
}

// decodeEach decodes each element with the given name, or "parent/name", and passes it to use.
// There may be at most limit of them. A part that is nil has none.
func decodeEach[T any](part *zip.File, name string, limit int, use func(*T) error) error {
	return decodeWithProgress(part, name, limit, nil, use)
}

func decodeWithProgress[T any](part *zip.File, name string, limit int, progress func(done, total int64), use func(*T) error) error {
	if part == nil {
		return nil
	}
	damaged := func(err error) error {
		return damagedError{fmt.Errorf("the workbook is damaged or past a limit, in %s: %w", quote(part.Name), err)}
	}
	r, err := part.Open()
	if err != nil {
		return damaged(err)
	}
	defer r.Close()
	limited := &io.LimitedReader{R: &countingReader{r: r, check: func(n int64) error {
		if progress != nil {
			progress(n, int64(part.UncompressedSize64))
		}
		return nil
	}}}
	d := xml.NewDecoder(limited)
	parent, name := path.Split(name)
	open := []string{""}
	for n := 0; ; {
		limited.N = maxRow // The decoder holds a whole element in memory.
		token, err := d.Token()
		switch t := token.(type) {
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.StartElement:
			if t.Name.Local != name || parent != "" && parent != open[len(open)-1]+"/" {
				open = append(open, t.Name.Local)
				break
			}
			var element T
			n++
			if err = d.DecodeElement(&element, &t); err == nil && n <= limit {
				err = use(&element)
			}
		}
		switch {
		case errors.Is(err, errStopped):
			return nil
		case limited.N == 0:
			return damaged(errLongRow)
		case n > limit:
			return damaged(fmt.Errorf("it has more than %d %q elements", limit, name))
		case len(open) > maxDepth:
			return damaged(fmt.Errorf("it is nested deeper than %d levels", maxDepth))
		case token == nil && errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return damaged(err)
		}
	}
}
