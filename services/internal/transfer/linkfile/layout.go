package linkfile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// binding says that a column holds a field.
type binding struct {
	field  Field
	column int
	// descriptor is the field of PortableLink with the same name, if there is one.
	descriptor protoreflect.FieldDescriptor
	isTime     bool
}

// layout says which column of a table holds which field.
type layout struct {
	*table
	source   source
	bindings []binding
	// chosen has the user's --column flags.
	chosen map[Field]string
	// These are the columns of the fields that identify a link, or -1.
	url, code, short, custom int
	// namedWidth counts the columns up to the last one with a name. usualWidth is the width of most rows.
	namedWidth, usualWidth int
}

// newLayout binds columns by the user's flags first, then by their headers, and then by their values.
func newLayout(t *table, o Options) (*layout, error) {
	chosen := o.Columns
	l := &layout{table: t, source: sourceOf(t), chosen: chosen, usualWidth: commonWidth(t.sample)}
	if o.Update && t.isPartOfExport() {
		l.source = ownSource
	}
	if o.Update && l.source.own && t.wasSplitAtSemicolons() {
		return nil, errSplitAtSemicolons
	}
	for _, field := range slices.Sorted(maps.Keys(chosen)) {
		if header := chosen[field]; !leftOut(header) {
			column, err := t.find(field, header)
			if err != nil {
				return nil, err
			}
			l.bind(field, column)
		}
	}
	if err := l.bindByHeader(); err != nil {
		return nil, err
	}
	// An update must not take just any column of URLs for the destinations, since it would overwrite them.
	withoutURLs := o.Update && l.column(fieldURL) < 0 && (l.column(fieldCode) >= 0 || l.column(fieldShortURL) >= 0)
	if !l.source.own && !withoutURLs {
		if err := l.bindDestinationByValues(); err != nil {
			return nil, err
		}
		l.bindShortLinkByValues()
	}
	l.url, l.code, l.short, l.custom = l.column(fieldURL), l.column(fieldCode), l.column(fieldShortURL), l.column(fieldCustomURL)
	if l.url < 0 && !withoutURLs {
		return nil, noURLColumn(t.header)
	}
	// The keys of a map can be its codes, with a "slug" that names the page, or can be mere IDs.
	if key := slices.Index(t.header, entryKey); key >= 0 && l.code >= 0 && chosen[fieldCode] == "" {
		if err := l.checkAlike(fieldCode, key, l.code); err != nil {
			return nil, err
		}
	}
	for column, header := range t.header {
		if header != "" || l.uses(column) {
			l.namedWidth = column + 1
		}
	}
	slices.SortStableFunc(l.bindings, func(a, b binding) int { return a.column - b.column })
	return l, nil
}

// column returns the column that holds a field, or -1.
func (l *layout) column(field Field) int {
	if i := slices.IndexFunc(l.bindings, func(b binding) bool { return b.field == field }); i >= 0 {
		return l.bindings[i].column
	}
	return -1
}

func (l *layout) uses(column int) bool {
	return slices.ContainsFunc(l.bindings, func(b binding) bool { return b.column == column })
}

// isOpen reports whether a field has no column yet, and the user has not left it out.
func (l *layout) isOpen(field Field) bool {
	_, chosen := l.chosen[field]
	return !chosen && l.column(field) < 0
}

func (l *layout) bind(field Field, column int) {
	b := binding{field: field, column: column, descriptor: linkFields.ByName(protoreflect.Name(field))}
	b.isTime = b.descriptor != nil && b.descriptor.Message() != nil && b.descriptor.Message().FullName() == "google.protobuf.Timestamp"
	l.bindings = append(l.bindings, b)
}

// find returns the column that --column names.
func (t *table) find(field Field, header string) (int, error) {
	if column := slices.Index(t.header, header); column >= 0 {
		return column, nil
	}
	if n, err := strconv.Atoi(header); err == nil && n >= 1 && n <= len(t.header) {
		return n - 1, nil
	}
	if column := slices.IndexFunc(t.header, func(h string) bool { return h != "" && fold(h) == fold(header) }); column >= 0 {
		return column, nil
	}
	if field == fieldURL && header == "line" && len(t.header) == 1 {
		return 0, nil
	}
	if t.headerless {
		return 0, fmt.Errorf("--column %s=%s: the file has no such header; give a number from 1 to %d", field, header, len(t.header))
	}
	return 0, fmt.Errorf("--column %s=%s: the file has no such column; it has %s", field, header, quoteAll(t.header))
}

// statusHeader matches the headers under which a column of 301s and 302s is a redirect status.
var statusHeader = regexp.MustCompile(`^(?:|code|kode?|codigo)$|typ|http|redirect|status|response`)

// meaning returns the field that a column holds, judged by its header and checked against its values.
func (l *layout) meaning(column int) meaning {
	name := nameOf(l.header[column])
	if l.source.own {
		return meaning{field: ownColumnNamed(name)}
	}
	if field, ok := l.source.headers[name]; ok {
		return meaning{field, rankPlainURL}
	}
	m := meanings[name]
	switch {
	case m.field != fieldStatus && statusHeader.MatchString(name) && l.most(column, isRedirectStatus) && (!l.headerless || name == ""):
		return meaning{field: fieldRedirectStatus}
	case m.field == fieldURL && !l.most(column, isAddress):
		m.rank += rankUnlikely // "target" can hold "_blank".
	case name == "data" && l.isJSON:
		return meaning{}
	case !l.isJSON:
		return meaningOf(l.header[column])
	}
	return m
}

func (l *layout) bindByHeader() error {
	type candidate struct {
		meaning
		column int
	}
	var candidates []candidate
	for column := range l.header {
		if m := l.meaning(column); m.field != "" && l.isOpen(m.field) && !l.uses(column) {
			candidates = append(candidates, candidate{m, column})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.field, b.field), a.rank-b.rank) })
	for i, c := range candidates {
		switch {
		case l.isOpen(c.field), c.field == fieldDisabled, c.field == fieldCondition: // Those two can have several columns.
		case c.field == fieldShortURL && l.isOpen(fieldCustomURL) && customHeader.MatchString(nameOf(l.header[c.column])):
			c.field = fieldCustomURL
		default:
			continue
		}
		if i+1 < len(candidates) && candidates[i+1].meaning == c.meaning && (c.field == fieldURL || c.field == fieldCode || c.field == fieldShortURL) {
			other := candidates[i+1].column
			short, long, isPair := l.findShortAndLong()
			if c.field == fieldURL && isPair && min(short, long) == c.column && max(short, long) == other {
				c.column = long
			} else if err := l.checkAlike(c.field, c.column, other); err != nil {
				return err
			}
		}
		l.bind(c.field, c.column)
	}
	return nil
}

// checkAlike asks the user to choose between two columns that could hold a field, unless their values are the same.
func (t *table) checkAlike(field Field, a, b int) error {
	if !slices.ContainsFunc(t.sample, func(r record) bool { return r.at(a).url() != r.at(b).url() }) {
		return nil
	}
	return fmt.Errorf("both %s and %s could hold the %s; choose with --column %[3]s=%d or --column %[3]s=%[5]d", t.describe(a), t.describe(b), field, a+1, b+1)
}

// bindDestinationByValues finds the destination if no header names it, or if a vague header such as
// "URL" turns out to be above the short links.
func (l *layout) bindDestinationByValues() error {
	url := l.column(fieldURL)
	if short, long, ok := l.findShortAndLong(); ok && !l.uses(long) && !sourceHeaders[nameOf(l.header[long])] {
		vague := url == short && l.chosen[fieldURL] == "" && l.meaning(url).rank >= rankPlainURL && l.shortness(short, long) >= surelyShort
		if url < 0 || vague {
			l.bindings = slices.DeleteFunc(l.bindings, func(b binding) bool { return b.field == fieldURL })
			l.bind(fieldURL, long)
			return nil
		}
	}
	if url >= 0 {
		return nil
	}
	urls := l.columnsWhere(func(column int) bool { return !l.uses(column) && l.most(column, isURL) })
	if len(urls) == 2 {
		urls = slices.DeleteFunc(urls, func(column int) bool { return sourceHeaders[nameOf(l.header[column])] })
	}
	hasSource := slices.ContainsFunc(l.header, func(header string) bool { return sourceHeaders[nameOf(header)] })
	if l.isJSON && (len(urls) != 1 || len(l.bindings) == 0 && !hasSource) {
		return fmt.Errorf("found no links in the JSON: none of the keys %s is known to hold the destination; if one does, name it with "+
			"--column url=KEY; if the links are nested in groups, put them into one array or object", quoteAll(l.header))
	}
	if len(urls) != 1 {
		return noURLColumn(l.header)
	}
	l.bind(fieldURL, urls[0])
	return nil
}

// bindShortLinkByValues finds the codes or the short URLs in a column whose header says too little.
func (l *layout) bindShortLinkByValues() {
	url, code := l.column(fieldURL), l.column(fieldCode)
	for _, column := range l.columnsWhere(func(column int) bool { return !l.uses(column) }) {
		name := nameOf(l.header[column])
		// Beside a clearer header for the destination, "link" or "url" means the short URL.
		vague := meanings[name].field == fieldURL && meanings[name].rank >= rankPlainURL
		namesLink := vague && (name == "link" || name == "url" && l.chosen[fieldURL] == "" || name == "lien" || name == "enlace")
		switch {
		case !l.isOpen(fieldShortURL):
			return
		case code >= 0:
			ending := count(l.sample, func(r *record) bool { _, ok := basePath(r.at(column).url(), trim(r.at(code).text)); return ok })
			if ending > 0 && (vague || l.most(column, isAddress) && l.shortness(column, url) >= surelyShort) {
				l.bind(fieldShortURL, column)
			}
		case !l.isOpen(fieldCode):
			return
		case l.header[column] == entryKey, (namesLink || sourceHeaders[name] && name != "source" && name != "origin") && l.most(column, isBareWordOrPath):
			l.bind(fieldCode, column)
			return
		case namesLink, sourceHeaders[name] && l.most(column, func(text string) bool { return strings.Contains(text, "/") }):
			l.bind(fieldShortURL, column)
		}
	}
	if code < 0 && l.isOpen(fieldCode) && l.isOpen(fieldShortURL) {
		if short, long, ok := l.findShortAndLong(); ok && long == url && !l.uses(short) {
			l.bind(fieldShortURL, short)
		}
	}
}

func (l *layout) notes() []string {
	var notes, read, ignored []string
	for _, b := range l.bindings {
		if l.headerless && len(l.header) > 1 || fold(l.header[b.column]) != fold(string(b.field)) {
			read = append(read, fmt.Sprintf("%s as %s", l.describe(b.column), b.field))
		}
	}
	for column, header := range l.header {
		if !l.uses(column) && (header != "" || len(l.values(column)) > 0) {
			ignored = append(ignored, cmp.Or(header, l.describe(column)))
		}
	}
	if len(read) > 0 && l.source.signs == nil {
		notes = append(notes, "Read "+strings.Join(read, ", ")+"; --column changes that.")
	}
	if len(ignored) > 0 {
		notes = append(notes, "Ignored columns: "+quoteAll(ignored)+".")
	}
	if l.code < 0 && l.short < 0 && l.custom < 0 && len(ignored)+len(l.bindings) > 1 {
		notes = append(notes, "No column holds codes, so the links get new ones; --column code=HEADER names one.")
	}
	if l.source.note != "" {
		notes = append(notes, l.source.note)
	}
	return notes
}
