package linkfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/admission"
	"github.com/kurz-links/kurz/services/internal/transfer/formula"
)

var linkFields = (&kurzv1.PortableLink{}).ProtoReflect().Descriptor().Fields()

// ownColumns are the columns of kurz's own CSV. They come from PortableLink, so a new field is exported too.
var ownColumns = func() []protoreflect.FieldDescriptor {
	all := make([]protoreflect.FieldDescriptor, linkFields.Len())
	for i := range all {
		all[i] = linkFields.Get(i)
	}
	return all
}()

// ownColumnNamed returns the column of kurz's own CSV that has a folded name, or "".
func ownColumnNamed(name string) Field {
	for _, fd := range ownColumns {
		if fold(fd.TextName()) == name {
			return Field(fd.Name())
		}
	}
	return ""
}

// formatOwn returns a field as the text of a cell. It uses JSON only where plain text would lose something.
func formatOwn(m protoreflect.Message, fd protoreflect.FieldDescriptor) (string, error) {
	if !m.Has(fd) && fd.Kind() != protoreflect.BoolKind && fd.Name() != "clicks" {
		return "", nil
	}
	switch v := m.Get(fd).Interface().(type) {
	case string:
		return v, nil
	case bool:
		return strconv.FormatBool(v), nil
	case int32, int64:
		return strconv.FormatInt(m.Get(fd).Int(), 10), nil
	case protoreflect.Message:
		if t, ok := v.Interface().(*timestamppb.Timestamp); ok {
			return t.AsTime().Format(time.RFC3339Nano), t.CheckValid()
		}
	}
	if l, ok := m.Interface().(*kurzv1.PortableLink); ok && fd.Name() == "tags" && plainTags(l.GetTags()) {
		return strings.Join(l.GetTags(), ", "), nil
	}
	only := m.New()
	only.Set(fd, m.Get(fd))
	data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(only.Interface())
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = json.Compact(&out, data[bytes.IndexByte(data, ':')+1:bytes.LastIndexByte(data, '}')])
	return out.String(), err
}

// plainTags reports whether tags are read back unchanged from a comma-separated list.
func plainTags(tags []string) bool {
	for _, t := range tags {
		if t == "" || isNull(t) || t != trim(t) || strings.ContainsAny(t, ",;|[\r\n") {
			return false
		}
	}
	return true
}

var (
	importRequest   = (&kurzv1.ImportLinksRequest{}).ProtoReflect().Descriptor()
	errTooManyItems = fmt.Errorf("has more than %d items", admission.MaxListItems)
)

// mergeJSON sets the field fd of l from its protojson form.
func mergeJSON(l *kurzv1.PortableLink, fd protoreflect.FieldDescriptor, text string) error {
	if !json.Valid([]byte(text)) {
		return errors.New("is not JSON")
	}
	var only kurzv1.PortableLink
	// This is the limit for a row in a request. Below it, the server gives the more exact reason for a refusal.
	if _, err := admission.CountJSONItems(importRequest, "links", []byte(`[{"`+fd.TextName()+`":`+text+`}]`)); err != nil {
		return errTooManyItems
	}
	if protojson.Unmarshal([]byte(`{"`+fd.TextName()+`":`+text+`}`), &only) != nil {
		return errors.New("is not in the form that kurz export writes")
	}
	proto.Merge(l, &only)
	return nil
}

// guard puts an apostrophe before text that a spreadsheet or an import would otherwise change.
func guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func needsGuard(text string) bool {
	// An import trims unguarded cells, and refuses those that look as if a spreadsheet had damaged them.
	last, _ := utf8.DecodeLastRuneInString(text)
	return formula.NeedsGuard(text) || formula.IsSpace(last) || isMangled(cell{text: text}) || isSheetError(text)
}

// unguard undoes guard. An apostrophe that guard would not have added is part of the text.
func unguard(text string) string {
	if rest, ok := strings.CutPrefix(text, "'"); ok && needsGuard(rest) {
		return rest
	}
	return text
}
