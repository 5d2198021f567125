package linkfile

import (
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/textfile"
)

// Options decide what a file leaves ambiguous. Error messages refer to them by their flags.
type Options struct {
	// Columns (--column) says which header, or which column counted from 1, holds a field.
	// "" or "-" leaves the field out. "line" for url takes each whole line as a URL.
	Columns map[Field]string
	// DateOrder (--date-order) is detected if empty.
	DateOrder DateOrder
	// Zone (--time-zone) is for times that have none. Nil is UTC.
	Zone *time.Location
	// Encoding (--encoding) is a WHATWG label, and is detected if empty.
	Encoding string
	// Sheet (--sheet) is the name of a workbook's sheet, or its number from 1.
	Sheet string
	// Update (--update) reads the file as changes to links. It then needs no destinations, and each Row has Fields.
	Update bool
	// Progress, if set, is told how many bytes Rows has read. total is 0 if it is unknown.
	Progress func(done, total int64)
}

// DateOrder says how to read 03/04/2025: "dmy" or "mdy".
type DateOrder string

const (
	dayFirst   DateOrder = "dmy"
	monthFirst DateOrder = "mdy"
)

// Field is a part of a link that a column can hold.
type Field string

const (
	fieldCode           Field = "code"
	fieldURL            Field = "url"
	fieldShortURL       Field = "short_url"
	fieldCustomURL      Field = "custom_url"
	fieldDomain         Field = "domain"
	fieldTitle          Field = "title"
	fieldCampaign       Field = "campaign"
	fieldTags           Field = "tags"
	fieldCreatedAt      Field = "created_at"
	fieldExpiresAt      Field = "expires_at"
	fieldDisabled       Field = "disabled"
	fieldEnabled        Field = "enabled"
	fieldStatus         Field = "status"
	fieldPassword       Field = "password"
	fieldHash           Field = "password_hash"
	fieldClicks         Field = "clicks"
	fieldRedirectStatus Field = "redirect_status"
	// fieldCondition is a column that can mark a row as more than a plain redirect. --column cannot name it.
	fieldCondition Field = "condition"
	// fieldPermanent is Vercel's choice between the statuses 308 and 307. --column cannot name it either.
	fieldPermanent Field = "permanent"
)

// Fields lists what Options.Columns may name.
func Fields() []Field {
	all := make([]Field, 0, len(ownColumns)+4)
	for _, fd := range ownColumns {
		all = append(all, Field(fd.Name()))
	}
	return append(all, fieldShortURL, fieldCustomURL, fieldEnabled, fieldStatus)
}

func (o Options) check() error {
	if o.DateOrder != "" && o.DateOrder != dayFirst && o.DateOrder != monthFirst {
		return fmt.Errorf("--date-order is %q; use dmy or mdy", o.DateOrder)
	}
	for field, header := range o.Columns {
		if !slices.Contains(Fields(), field) {
			return fmt.Errorf("--column names the unknown field %q; the fields are %v", field, Fields())
		}
		if field == fieldURL && leftOut(header) && !o.Update {
			return fmt.Errorf("--column cannot leave out %s: every link needs a destination", field)
		}
	}
	if o.Encoding == "" {
		return nil
	}
	if _, err := textfile.NewReader(nil, o.Encoding); err != nil {
		return fmt.Errorf("--encoding %q is unknown; try utf-8, utf-16le, windows-1252, windows-1250, windows-1251, macintosh or shift_jis", o.Encoding)
	}
	return nil
}

func leftOut(header string) bool { return header == "" || header == "-" }
