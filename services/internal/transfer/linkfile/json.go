package linkfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// entryKey is the column for the keys of an object that maps codes to links.
	entryKey = "(the entry's key)"
	// maxWrappers is how deep inside other objects the links are looked for.
	maxWrappers = 4
)

var (
	// wrapperKeys are the keys under which APIs and configuration files put their links.
	wrapperKeys = wordSet("links data shorturls shortlinks bitlinks urls items results result records rows entries redirects list hosting")
	// flattenedKeys hold objects whose members are read as members of the link. The value is put before their keys.
	flattenedKeys = map[string]string{"meta": "meta.", "visitsSummary": "visitsSummary.", "action_data": "action_data.", "redirect": ""}

	errNotObject = errors.New("the row is not a JSON object")
	errCutOff    = errors.New("the file ends before its JSON does, so links may be missing")
	errStopped   = errors.New("the caller wants no more rows")
)

func openJSON(text textFile) (_ *table, err error) {
	t := &table{kind: "JSON Lines", isJSON: true}
	columns := map[string]int{}
	t.scan = text.scanner(func(w *window, yield func(*record) bool) error {
		j := &jsonReader{w: w, table: t, columns: columns, yield: yield}
		if err := j.readFile(); w.err == nil && !errors.Is(err, errStopped) {
			return err
		}
		return w.err
	})
	if t.sample, err = takeSample(t.scan); err != nil || len(t.sample) > 0 {
		return t, err
	}
	if err := firstError(t.scan); err != nil {
		return nil, err
	}
	if len(t.notes) > 0 {
		return nil, errors.New("no table of this database export has a column of destination URLs; export the table that holds the links")
	}
	t.header = append(t.header, string(fieldURL)) // An empty list is an export of no links.
	return t, nil
}

// jsonReader finds the links in JSON Lines, in arrays, in maps of codes, and in the objects around those.
type jsonReader struct {
	w     *window
	table *table
	// columns has the column of each key seen so far. Keys that fold to the same name share a column.
	columns map[string]int
	yield   func(*record) bool
	record  record
	// isDump is set in phpMyAdmin's export of a database, which has a list for every table.
	isDump bool
}

// next skips white space and commas, and returns the text after them. It is empty at the end of the file.
func (j *jsonReader) next() []byte {
	for {
		b := j.w.peek()
		n := len(b) - len(bytes.TrimPrefix(bytes.TrimLeft(b, jsonSpace+","), []byte(bom)))
		if n == 0 {
			return b
		}
		j.w.skip(n)
	}
}

func (j *jsonReader) readFile() error {
	for b := j.next(); len(b) > 0; b = j.next() {
		var err error
		switch {
		case bytes.HasPrefix(b, []byte("/*")) && bytes.Contains(b[:min(len(b), 1000)], []byte("*/")): // As phpMyAdmin 4 starts its export.
			j.isDump = true
			j.w.skip(bytes.Index(b, []byte("*/")) + 2)
		case b[0] == '#' || b[0] == '`' || bytes.HasPrefix(b, []byte("//")):
			j.w.skipLine()
		case b[0] == '[' && !j.inJSONLines():
			err = j.readArray(0)
		case b[0] == '{':
			err = j.readObject(0, "", false)
		default:
			j.record = record{line: j.w.line, err: errNotObject}
			j.w.skipLine()
			err = j.emit()
		}
		if errors.Is(err, errCutOff) {
			j.record = record{line: j.w.line, err: err}
			return j.emit()
		} else if err != nil {
			return err
		}
	}
	return nil
}

// inJSONLines reports whether an earlier line was a row. Then every line is one, whatever it looks like.
func (j *jsonReader) inJSONLines() bool { return j.record.line > 0 && j.table.kind != "JSON" }

// forEach calls read for each element of the array or object that comes next. read must consume the
// value, which starts b. The key is empty in an array.
func (j *jsonReader) forEach(read func(key string, b []byte) error) error {
	j.table.kind = "JSON"
	isObject := j.w.peek()[0] == '{'
	j.w.skip(1)
	for b := j.next(); len(b) > 0; b = j.next() {
		if b[0] == ']' || b[0] == '}' {
			j.w.skip(1)
			return nil
		}
		var key string
		if isObject {
			name, n, err := decodeKey(b)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				break
			} else if err != nil {
				return fmt.Errorf("line %d: the JSON is broken: %w", j.w.line, err)
			}
			key = name
			j.w.skip(n)
		}
		if err := read(key, j.w.peek()); err != nil {
			return err
		}
	}
	return errCutOff
}

// readArray reads a list of links. In a database export, it skips the tables that hold something else.
func (j *jsonReader) readArray(depth int) error {
	if j.isDump && !startsWithLinks(j.w.peek()) {
		j.table.notes = []string{"Tables of the database export that hold no links were skipped."}
		skipValue(j.w, false)
		return nil
	}
	return j.forEach(func(_ string, b []byte) error { return j.readEntry(depth+1, "", b) })
}

// readEntry reads one link of a list or a map: an object or a URL.
func (j *jsonReader) readEntry(depth int, key string, b []byte) error {
	if b[0] == '{' {
		return j.readObject(depth, key, false)
	}
	if b[0] != '"' {
		return j.readRow(depth, key, nil, errNotObject)
	}
	value, err := decodeValue(b)
	return j.readRow(depth, key, []member{{string(fieldURL), value}}, err)
}

// readObject reads a link, or the links inside an object that is not one itself. wrapped means that
// the object stands where a list of links was expected.
func (j *jsonReader) readObject(depth int, key string, wrapped bool) error {
	b := j.w.peek()
	members, length, err := decodeObject(b)
	if depth >= maxWrappers || j.inJSONLines() {
		return j.readRow(depth, key, members, err)
	}
	if depth == 0 && bytes.ContainsAny(b[:length], "\r\n") {
		j.table.kind = "JSON"
	}
	link := isLink(members)
	if link && depth > 0 && !wrapped {
		return j.readRow(depth, key, members, err)
	}
	if !link && slices.ContainsFunc(members, member.startsDump) {
		j.isDump = true
		skipValue(j.w, false)
		return nil
	}
	if wanted := wrappedKeys(members); !link && len(wanted) > 0 {
		return j.forEach(func(key string, b []byte) error {
			switch {
			case slices.Contains(wanted, key) && b[0] == '[':
				return j.readArray(depth + 1)
			case slices.Contains(wanted, key) && b[0] == '{' && !bytes.HasPrefix(b, []byte("{}")):
				return j.readObject(depth+1, "", true)
			}
			skipValue(j.w, false)
			return nil
		})
	}
	// A link can look like a map with a code such as "website", but a map is the only value in its file.
	alone := depth == 0 && (errors.Is(err, errWideRow) || err != nil && !link || err == nil && len(bytes.TrimSpace(b[length:])) == 0)
	if (alone || wrapped) && isCodeMap(members) {
		return j.forEach(func(key string, b []byte) error {
			if strings.HasPrefix(key, "link_") && b[0] == '{' { // YOURLS numbers its links this way.
				key = ""
			}
			return j.readEntry(depth+1, key, b)
		})
	}
	return j.readRow(depth, key, members, err)
}

// readRow consumes the next value and emits it as a row. members and err are the result of decoding it.
func (j *jsonReader) readRow(depth int, key string, members []member, err error) error {
	j.record = record{line: j.w.line, cells: j.record.cells[:0]}
	start := j.w.consumed
	nesting, complete := skipValue(j.w, err != nil && depth == 0)
	switch {
	case depth+nesting > maxDepth:
		j.record.err = errDeep
	case j.w.consumed-start > maxRow:
		j.record.err = errLongRow
	case !complete && depth > 0:
		return errCutOff
	case errors.Is(err, errNotObject), errors.Is(err, errWideRow):
		j.record.err = err
	case err != nil:
		j.record.err = fmt.Errorf("the JSON is broken: %w", err)
	default:
		if key != "" {
			j.store(entryKey, cell{text: key})
		}
		for _, m := range flatten(members) {
			j.store(m.key, jsonCell(m.value))
		}
	}
	return j.emit()
}

func (j *jsonReader) emit() error {
	if !j.yield(&j.record) {
		return errStopped
	}
	return nil
}

// store puts a value in the column of its key, and adds the column if the key is new.
func (j *jsonReader) store(key string, c cell) {
	r := &j.record
	column, known := j.columns[key]
	if !known {
		if len(j.columns) >= maxColumns || len(key) > 1000 {
			r.err = fmt.Errorf("key %s is too long, or past the file's limit of %d different keys", quote(key), maxColumns)
			return
		}
		name := fold(key)
		if column = slices.IndexFunc(j.table.header, func(header string) bool { return fold(header) == name }); column < 0 {
			column = len(j.table.header)
			j.table.header = append(j.table.header, key)
		}
		j.columns[key] = column
	}
	r.keys = append(r.keys, column)
	if old := r.at(column); old.text == "" {
		r.set(column, c)
	} else if c.text != "" && c != old && meanings[nameOf(key)].field != "" {
		r.err = fmt.Errorf("key %s appears twice, with different values", quote(key))
	}
}

func flatten(members []member) []member {
	flat := make([]member, 0, len(members))
	for _, m := range members {
		prefix, ok := flattenedKeys[m.key]
		if !ok || m.value[0] != '{' {
			flat = append(flat, m)
			continue
		}
		for _, inner := range m.members() {
			flat = append(flat, member{prefix + inner.key, inner.value})
		}
	}
	return flat
}

// isLink reports whether an object has a key for the destination.
func isLink(members []member) bool {
	return slices.ContainsFunc(members, func(m member) bool { return m.startsWith('"') && meanings[nameOf(m.key)].field == fieldURL })
}

// wrappedKeys returns the keys under which an object holds its links, if it has any.
func wrappedKeys(members []member) []string {
	var object, lists []string
	hasCode := false
	for _, m := range members {
		switch {
		case m.startsWith('[') && wrapperKeys[fold(m.key)]:
			return []string{m.key}
		case m.startsWith('{') && object == nil && (wrapperKeys[fold(m.key)] || len(members) == 1 && !isLink(m.members()) && isCodeMap(m.members())):
			object = []string{m.key}
		case m.startsWith('[') && startsWithLinks(m.value):
			lists = append(lists, m.key)
		default:
			hasCode = hasCode || meanings[nameOf(m.key)].field == fieldCode
		}
	}
	if object != nil || hasCode {
		return object
	}
	return lists
}

// isCodeMap reports whether an object maps codes to URLs or to links. Some codes may be words that
// also name a field, such as "status" or "website".
func isCodeMap(members []member) bool {
	entries, unknown := 0, 0
	for _, m := range members {
		meaning := meanings[nameOf(m.key)]
		toURL := m.key != "$schema" && m.startsWith('"') && isAddress(jsonCell(m.value).text)
		if meaning.field == "" && (toURL || m.startsWith('{')) {
			entries++
			unknown++
		} else if toURL && meaning.field != fieldShortURL && (meaning.field != fieldURL || meaning.rank > rankPlainURL) {
			entries++
		}
	}
	return unknown > 0 && entries*2 > len(members)
}
