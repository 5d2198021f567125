package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// jsonRow is one of a request's links, as it was sent.
type jsonRow map[string]json.RawMessage

// withRowMasks gives each row of a batch update, or of an import that updates, a mask of the fields that its
// JSON has, unless it has a mask already. Decoding would otherwise lose the difference between a missing field
// and an empty one. The generated code does the same for a PATCH.
func withRowMasks(r *http.Request, body []byte) ([]byte, error) {
	switch route := routeOf(r); {
	case len(bytes.TrimSpace(body)) == 0:
	case route == "/v1/links:batchUpdate":
		var request kurzv1.BatchUpdateLinksRequest
		return rewriteRows(body, &request, func(i int, sent jsonRow) {
			if row := request.GetLinks()[i]; len(row.GetUpdateMask().GetPaths()) == 0 {
				row.UpdateMask = sent.mask(&kurzv1.LinkChanges{})
			}
		})
	case route == "/v1/links:import" && needsRowFields(body):
		var request kurzv1.ImportLinksRequest
		return rewriteRows(body, &request, func(_ int, sent jsonRow) {
			request.RowFields = append(request.RowFields, &kurzv1.RowFields{UpdateMask: sent.mask(&kurzv1.PortableLink{})})
		})
	}
	return body, nil
}

// needsRowFields reports whether an import updates links, and does not say which fields its rows have.
func needsRowFields(body []byte) bool {
	var sent struct {
		Update    bool       `json:"update"`
		SnakeCase []struct{} `json:"row_fields"`
		CamelCase []struct{} `json:"rowFields"`
	}
	// The gateway reports a malformed body when it decodes it.
	return json.Unmarshal(body, &sent) == nil && sent.Update && len(sent.SnakeCase)+len(sent.CamelCase) == 0
}

// rewriteRows decodes body into request, calls visit for each of its links, and encodes request again.
func rewriteRows(body []byte, request proto.Message, visit func(i int, sent jsonRow)) ([]byte, error) {
	var sent struct {
		Links []jsonRow `json:"links"`
	}
	err := protojson.Unmarshal(body, request)
	if err == nil {
		err = json.Unmarshal(body, &sent)
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	for i, row := range sent.Links {
		visit(i, row)
	}
	return protojson.Marshal(request)
}

// mask names the fields of message that the row has, in either spelling.
func (row jsonRow) mask(message proto.Message) *fieldmaskpb.FieldMask {
	mask, fields := &fieldmaskpb.FieldMask{}, message.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); row[field.TextName()] != nil || row[field.JSONName()] != nil {
			mask.Paths = append(mask.Paths, field.TextName())
		}
	}
	return mask
}
