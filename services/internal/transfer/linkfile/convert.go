package linkfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

var (
	errNotUTF8     = errors.New("is not UTF-8, although the rest of the file is; correct it, or name the file's encoding with --encoding")
	errNotText     = errors.New("is not text")
	errSheetError  = errors.New("is a spreadsheet's error and not a value")
	errTemplate    = errors.New("is a golink template, which kurz cannot fill in")
	errTwoCells    = errors.New("holds more than a URL; give the file a header that names its columns")
	errCondition   = errors.New("makes this a rule with a pattern, a condition or another action, and only plain redirects are imported")
	errNotRedirect = errors.New("is not a redirect status; kurz has 301, 302, 307 and 308")
	errState       = errors.New("is not a known state, such as active or archived")

	// maskedPassword matches a hash, or the dots that are shown in place of a password.
	maskedPassword = regexp.MustCompile(`^(?:\$[\w-]+\$.{20,}|[*•]+)$`)
	secondCell     = regexp.MustCompile(`\t|[,;] |\shttps?://`)
)

// convert returns the link of a row, followed by one for each of its custom links.
func (f *File) convert(r *record) ([]*kurzv1.PortableLink, error) {
	layout := f.layout
	if err := cmp.Or(r.err, layout.checkWidth(r)); err != nil {
		return nil, err
	}
	l := &kurzv1.PortableLink{CustomAlias: f.anyCase, ForwardQuery: layout.source.golink, RedirectStatus: layout.source.defaultStatus}
	for _, b := range layout.bindings {
		if c := f.cellFor(b.field, r.at(b.column)); c.text != "" {
			if err := f.set(l, b, c); err != nil {
				return nil, f.cellError(b.field, b.column, c, err)
			}
		}
	}
	if l.GetUrl() == "" && !f.options.Update {
		return nil, fmt.Errorf("%s is empty, so the link has no destination", layout.describe(layout.url))
	}
	// The short URLs come last, because they depend on the code and the domain.
	short, custom := f.cellFor(fieldShortURL, r.at(layout.short)), f.cellFor(fieldCustomURL, r.at(layout.custom))
	if err := f.setShortURL(l, short); err != nil {
		return nil, f.cellError(fieldShortURL, layout.short, short, err)
	}
	links, err := f.withCustomLinks(l, custom)
	if err != nil {
		return nil, f.cellError(fieldCustomURL, layout.custom, custom, err)
	}
	return links, nil
}

// codeOf returns what can be read of a refused row's code.
func (f *File) codeOf(r *record) string {
	text := f.cellFor(fieldCode, r.at(f.layout.code)).text
	_, code, _ := splitCode(text, f.layout.source)
	if text == "" {
		_, code, _ = splitShortURL(r.at(f.layout.short).url())
	}
	return strings.ToValidUTF8(code, "?")
}

// cellError says which cell made a row fail. It suggests leaving the column out, unless the link would then be wrong.
func (f *File) cellError(field Field, column int, c cell, cause error) error {
	value := quote(c.text)
	if field == fieldPassword || field == fieldHash {
		value = "the value"
	}
	err := fmt.Errorf("%s: %s %w", f.table.describe(column), value, cause)
	if slices.Contains([]Field{fieldURL, fieldCode, fieldShortURL, fieldPassword, fieldHash, fieldCondition, fieldPermanent}, field) || errors.Is(cause, errNotRedirect) {
		return err
	}
	return fmt.Errorf("%w (--column %s=- leaves the column out)", err, field)
}

// cellFor prepares a cell for a field. It follows a hyperlink, trims the value, and removes the
// apostrophe that kept the value from being a formula.
func (f *File) cellFor(field Field, c cell) cell {
	if c.target != "" && (field == fieldURL || field == fieldShortURL) {
		c = cell{text: c.url()}
	}
	switch own := f.layout.source.own; {
	case own && f.table.isJSON:
	case (own || f.options.Update && !f.table.isJSON) && unguard(c.text) != c.text:
		c.text, c.kind = unguard(c.text), kindGuarded
	default:
		c.text = trim(c.text)
		if !f.table.isJSON && len(c.text) > 1 && c.text[0] == '\'' && strings.IndexByte("=+-@\t\r", c.text[1]) >= 0 {
			c.text = c.text[1:]
		}
	}
	return c
}

// set stores a cell that is not empty in its field.
func (f *File) set(l *kurzv1.PortableLink, b binding, c cell) (err error) {
	source := f.layout.source
	switch {
	case b.field == fieldClicks:
		l.Clicks, _ = parseCount(c) // A bad count is not worth the link. The notes report it.
		return nil
	case !utf8.ValidString(c.text):
		return errNotUTF8
	case b.field == fieldCode && !f.table.isJSON && isMangled(c):
		return errMangled
	case (b.field == fieldCode || b.field == fieldURL || f.options.Update) && !f.table.isJSON && c.kind != kindGuarded && isSheetError(c.text):
		return errSheetError
	case (b.field == fieldCode || b.field == fieldShortURL) && source.rules && isPattern(c.text):
		return errPattern
	case b.field == fieldTags:
		l.Tags, err = parseList(c, cmp.Or(source.tagSeparator, "|,;\n"))
		if !source.own {
			for i, tag := range l.GetTags() {
				l.Tags[i] = strings.ReplaceAll(withoutControls(tag), "\n", " ")
			}
			l.Tags = tidy(l.GetTags())
		}
		return err
	case source.own && b.descriptor != nil:
		return f.setByType(l, b, c)
	}
	return f.setForeign(l, b, c)
}

// setForeign reads the fields that other programs and people write in their own ways.
func (f *File) setForeign(l *kurzv1.PortableLink, b binding, c cell) (err error) {
	source := f.layout.source
	switch b.field {
	case fieldShortURL, fieldCustomURL: // convert reads these.
	case fieldURL:
		switch {
		case c.kind == kindJSON:
			return errNotText
		case source.golink && strings.Contains(c.text, "{{"):
			return errTemplate
		case f.table.delimited && len(f.table.header) == 1 && strings.ContainsAny(c.text, " \t") && secondCell.MatchString(c.text):
			return errTwoCells
		}
		l.Url = c.text
		return checkDestination(c.text)
	case fieldCode:
		if c.kind == kindJSON || c.kind == kindBool {
			return errNotText
		}
		var domain string
		domain, l.Code, err = splitCode(c.text, source)
		l.Domain = cmp.Or(l.GetDomain(), domain)
	case fieldDomain:
		name := namedItem(c.text)
		if c.kind == kindJSON && json.Unmarshal([]byte(c.text), &name) != nil {
			return errNotText
		}
		l.Domain = cmp.Or(parseDomain(string(name)), l.GetDomain())
	case fieldDisabled, fieldEnabled:
		on, err := parseFlag(c.text)
		if err != nil {
			return setStatus(l, c.text, source, err)
		}
		l.Disabled = l.GetDisabled() || !isNothing(c.text) && on == (b.field == fieldDisabled)
	case fieldStatus:
		return setStatus(l, c.text, source, errState)
	case fieldRedirectStatus:
		if c.text != "0" {
			return setStatus(l, c.text, source, errNotRedirect)
		}
	case fieldPermanent:
		on, err := parseFlag(c.text)
		l.RedirectStatus = 307
		if on {
			l.RedirectStatus = 308
		}
		return err
	case fieldCondition:
		if on, err := parseFlag(c.text); on || err != nil && fold(c.text) != "url" {
			return errCondition
		}
	case fieldPassword, fieldHash:
		on, err := parseFlag(c.text)
		l.HasPassword = l.GetHasPassword() || on || err != nil
		if err != nil && b.field == fieldPassword && c.kind != kindJSON && !maskedPassword.MatchString(c.text) {
			l.Password = c.text
		}
	default:
		if b.field == fieldTitle {
			c.text = trim(withoutControls(c.text))
		}
		if b.field == fieldCampaign {
			if c.kind == kindJSON {
				return nil // Some programs have an object here. A name that can't be read is not worth the link.
			}
			c.text = strings.Join(strings.Fields(withoutControls(c.text)), " ")
		}
		if f.table.isJSON || c.text != "NULL" && c.text != `\N` {
			return f.setByType(l, b, c)
		}
	}
	return err
}

// setStatus reads a word such as "archived", or a redirect status. For anything else it returns unknown.
func setStatus(l *kurzv1.PortableLink, text string, from source, unknown error) error {
	switch state := fold(text); {
	case from.archivedLinksWork && (state == "archived" || state == "hidden"):
	case closedStates[state]:
		l.Disabled = true
	case activeStates[state], isNothing(text):
	case isRedirectStatus(text):
		l.RedirectStatus = parseRedirectStatus(text)
	case len(state) == 3 && isNumber(state):
		return errNotRedirect
	default:
		return unknown
	}
	return nil
}

// setByType reads a cell by the type that its field has in PortableLink.
func (f *File) setByType(l *kurzv1.PortableLink, b binding, c cell) error {
	fd := b.descriptor
	var value protoreflect.Value
	switch kind := fd.Kind(); {
	case fd.IsList() || fd.IsMap():
		if c.text == "[]" || c.text == "{}" {
			return nil
		}
		return mergeJSON(l, fd, c.text)
	case b.isTime:
		d, err := parseDate(c)
		if err != nil || d.isNone() {
			return err
		}
		t, err := f.dates.resolve(d)
		if err != nil {
			return err
		}
		value = protoreflect.ValueOfMessage(timestamppb.New(t).ProtoReflect())
	case kind == protoreflect.StringKind:
		if c.kind == kindJSON {
			return errNotText
		}
		value = protoreflect.ValueOfString(c.text)
	case kind == protoreflect.BoolKind:
		on, err := parseFlag(trim(c.text))
		if err != nil || !on {
			return err
		}
		value = protoreflect.ValueOfBool(true)
	case kind == protoreflect.Int32Kind, kind == protoreflect.Int64Kind:
		n, err := parseCount(c)
		switch {
		case err != nil:
			return err
		case kind == protoreflect.Int64Kind:
			value = protoreflect.ValueOfInt64(n)
		case n > math.MaxInt32:
			return errors.New("is too large")
		default:
			value = protoreflect.ValueOfInt32(int32(n))
		}
	case c.kind == kindText && f.table.isJSON:
		return mergeJSON(l, fd, strconv.Quote(c.text))
	default:
		return mergeJSON(l, fd, c.text)
	}
	l.ProtoReflect().Set(fd, value)
	return nil
}

// setShortURL takes the code and the domain from a short URL, if no other column gave them.
func (f *File) setShortURL(l *kurzv1.PortableLink, c cell) error {
	if c.text == "" {
		return nil
	}
	domain, code, err := f.parseShortURL(c)
	if l.GetCode() == "" {
		l.Code, l.Domain = code, cmp.Or(l.GetDomain(), domain)
		return err
	}
	if _, chosen := f.options.Columns[fieldCode]; !chosen && code != "" && code != l.GetCode() {
		if _, ok := basePath(c.text, l.GetCode()); !ok {
			return fmt.Errorf("does not end with the code %s; leave one out with --column code=- or --column short_url=-", quote(l.GetCode()))
		}
	}
	l.Domain = cmp.Or(l.GetDomain(), domain)
	return nil
}

func (f *File) parseShortURL(c cell) (domain, code string, err error) {
	if !f.table.isJSON && isMangled(c) {
		return "", "", errMangled
	}
	return splitShortURL(c.text)
}

// withCustomLinks returns first, and a copy of it for each further short URL in c. Only first keeps the clicks.
func (f *File) withCustomLinks(first *kurzv1.PortableLink, c cell) ([]*kurzv1.PortableLink, error) {
	links := []*kurzv1.PortableLink{first}
	if isNothing(c.text) {
		return links, nil
	}
	texts, err := parseList(c, ",|;\n ")
	if err != nil || len(texts) > maxCustomLinks {
		return nil, fmt.Errorf("is not a list of at most %d short URLs", maxCustomLinks)
	}
	for _, text := range texts {
		domain, code, err := f.parseShortURL(cell{text: text, kind: c.kind})
		domain = cmp.Or(domain, first.GetDomain())
		switch {
		case err != nil:
			return nil, err
		case first.GetCode() == "":
			first.Domain, first.Code = domain, code
		case domain != first.GetDomain() || code != first.GetCode():
			custom := proto.CloneOf(first)
			custom.Domain, custom.Code, custom.Clicks = domain, code, 0
			links = append(links, custom)
		}
	}
	return links, nil
}
