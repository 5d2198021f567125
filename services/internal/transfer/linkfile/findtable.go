package linkfile

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// findHeader returns the table under the row that names the most fields, and the number of those fields.
func findHeader(rows []record, columns map[Field]string) (*table, int) {
	best, top, rowsWithURL := -1, 0, 0
	for i := range rows {
		r := &rows[i]
		if slices.ContainsFunc(r.cells, func(c cell) bool { return isURL(trim(c.text)) }) {
			// The lines above a header may mention a URL or two. With more, the data has begun.
			rowsWithURL++
			if rowsWithURL > 2 || top > 1 {
				break
			}
			continue
		}
		score, url, hasCode := 0, -1, false
		for column, c := range r.cells {
			field := meaningOf(c.text).field
			for chosen, header := range columns {
				if _, err := strconv.Atoi(header); err != nil && fold(header) != "" && fold(header) == fold(c.text) {
					field = chosen
				}
			}
			if field != "" {
				score++
			}
			if field == fieldURL {
				url = column
			}
			hasCode = hasCode || field == fieldCode || field == fieldShortURL
		}
		below := rows[i+1:]
		next := firstURLRow(below)
		switch {
		case score <= top, rowsWithURL > 0 && (score < 2 || url < 0):
		case url < 0 && (r.filled() < 2 || next < 0 && (!hasCode || score < 2)):
			// A table of changes to links has no URLs, but names their codes and another field.
		case r.filled() == 1 && next >= 0 && below[next].urlColumn() != url:
			// This is a title such as "Link", above a table without a header.
		default:
			best, top = i, score
		}
	}
	if best < 0 {
		return nil, 0
	}
	return &table{header: rows[best].texts(), lastSkipped: rows[best].line, sample: rows[best+1:], notes: skippedNote(rows[:best])}, top
}

func (r *record) texts() []string {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = trim(c.text)
	}
	return texts
}

func firstURLRow(rows []record) int {
	return slices.IndexFunc(rows, func(r record) bool { return r.urlColumn() >= 0 })
}

func skippedNote(rows []record) []string {
	switch len(rows) {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("Line %d was taken for a heading and skipped.", rows[0].line)}
	}
	return []string{fmt.Sprintf("Lines %d to %d were taken for a heading and skipped.", rows[0].line, rows[len(rows)-1].line)}
}

// listOfURLs returns the table for a plain list of URLs, which are in the given column.
func listOfURLs(rows []record, column int) *table {
	first := slices.IndexFunc(rows, func(r record) bool {
		text := r.at(column).url()
		return isAddress(text) || strings.ContainsAny(text, ":/") && !strings.Contains(text, " ")
	})
	t := tableFrom(rows, max(first, 0))
	t.header = append(make([]string, column), string(fieldURL))
	return t
}

// tableFrom returns a table that starts at rows[first], and whose columns have no names yet.
func tableFrom(rows []record, first int) *table {
	t := &table{headerless: true, header: make([]string, commonWidth(rows[first:])), sample: rows[first:], notes: skippedNote(rows[:first])}
	if first > 0 {
		t.lastSkipped = rows[first-1].line
	}
	return t
}

// withoutHeader returns the table for rows that have no known header. Either the options number its
// columns, or their values must show what they hold.
func withoutHeader(rows []record, columns map[Field]string) (*table, error) {
	if len(rows) == 0 {
		return nil, errEmpty
	}
	firstURL := firstURLRow(rows)
	first := max(firstURL, 0)
	// A row that redirects from one path to another has no URL, but it is data and not a heading.
	for first > 0 && strings.HasPrefix(rows[first-1].at(0).url(), "/") {
		first--
	}
	t := tableFrom(rows, first)
	if _, err := strconv.Atoi(columns[fieldURL]); err == nil {
		return t, nil
	}
	if firstURL < 0 && slices.ContainsFunc(rows[0].cells, func(c cell) bool { return meaningOf(c.text).field == fieldCode }) {
		return nil, fmt.Errorf("the header %s has the code, but no column that an import can set, such as url or title; "+
			"name one with --column FIELD=HEADER", quoteAll(rows[0].texts()))
	}
	if firstURL < 0 {
		return nil, fmt.Errorf("found neither a header nor a URL in the first %d rows, which start with %s; "+
			"if the file holds links, name their column with --column url=HEADER", sampleRows, quoteAll(rows[0].texts()))
	}
	short, long, isPair := t.findShortAndLong()
	switch {
	case t.isCloudflare() && (!isPair || short == 0):
		t.header = slices.Clone(cloudflareHeader)
	case isPair:
		t.header[short], t.header[long] = string(fieldShortURL), string(fieldURL)
	case first > 0 && rows[first-1].filled() > 1:
		return nil, noURLColumn(rows[first-1].texts())
	case len(t.header) >= 6 && t.most(1, isURL) && t.most(4, func(s string) bool { _, err := netip.ParseAddr(s); return err == nil }):
		copy(t.header, []string{"keyword", "url", "title", "timestamp", "ip", "clicks"}) // The table of YOURLS.
	default:
		return t, t.nameCodeAndURL()
	}
	return t, nil
}

// nameCodeAndURL names the columns of a table with one column of URLs. If it is unclear where the codes
// are, the error offers only flags that fit the values.
func (t *table) nameCodeAndURL() error {
	const noHeader = "the file has no header that says what its columns hold; add one, or "
	used := t.columnsWhere(func(column int) bool {
		return count(t.sample, func(r *record) bool { return r.at(column).isFilled() && len(r.cells) <= len(t.header) }) > 0
	})
	urls := t.columnsWhere(func(column int) bool { return t.most(column, isURL) || len(used) == 1 && column == used[0] })
	switch {
	case len(urls) == 0:
		return errors.New(noHeader + "give the number of the destinations' column with --column url=NUMBER")
	case len(urls) > 1:
		return fmt.Errorf(noHeader+"say which URL is the destination: --column url=%d --column short_url=%d if it is the first, "+
			"or --column short_url=%[1]d --column url=%[2]d if it is the second", urls[0]+1, urls[1]+1)
	}
	url := urls[0]
	t.header[url] = string(fieldURL)
	codes := t.columnsWhere(func(column int) bool {
		return column != url && t.most(column, isCodeLike) && (len(used) == 2 || !t.most(column, isRedirectStatus))
	})
	before := count(codes, func(column *int) bool { return *column < url })
	switch {
	case len(used) == 1:
		return nil
	case len(used) == 2 && len(codes) == 1, before == 1 && !t.most(codes[0], isNumber):
		t.header[codes[0]] = string(fieldCode)
		return nil
	case len(codes) == 0:
		return fmt.Errorf(noHeader+"use --column url=%d, which gives the links new codes", url+1)
	}
	if before > 0 {
		codes = codes[:before]
	}
	var flags []string
	for _, column := range codes[:min(len(codes), 5)] {
		flags = append(flags, fmt.Sprintf("--column code=%d if they are like %s", column+1, quote(t.values(column)[0])))
	}
	return fmt.Errorf(noHeader+"use --column url=%d and, for the codes, %s", url+1, strings.Join(flags, ", or "))
}

var cloudflareHeader = []string{"source_url", "target_url", "status_code", "preserve_query_string", "include_subdomains", "subpath_matching", "preserve_path_suffix"}

// isCloudflare reports whether the rows are a list of Cloudflare's Bulk Redirects: a source, a target,
// and then an optional status and four optional flags.
func (t *table) isCloudflare() bool {
	hasOptions := t.most(2, isRedirectStatus)
	for column := 3; column < len(cloudflareHeader); column++ {
		if !t.holdsFlags(column) || t.most(column, isNumber) {
			return false
		}
		hasOptions = hasOptions || len(t.values(column)) > 0 && len(t.values(2)) == 0
	}
	return hasOptions && len(t.values(len(cloudflareHeader))) == 0 && t.most(0, isAddress) && t.most(1, isURL)
}

func noURLColumn(header []string) error {
	return fmt.Errorf("none of the columns %s is known to hold the destination; name it with --column url=HEADER, and the code with --column code=HEADER", quoteAll(header))
}

// commonWidth returns the number of cells that most rows with a URL have. The smaller number wins a tie.
func commonWidth(rows []record) int {
	seen, width := map[int]int{}, 0
	anyURL := firstURLRow(rows) >= 0
	for i := range rows {
		if anyURL && rows[i].urlColumn() < 0 {
			continue
		}
		n := len(rows[i].cells)
		seen[n]++
		if seen[n] > seen[width] || seen[n] == seen[width] && n < width {
			width = n
		}
	}
	return width
}
