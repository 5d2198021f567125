package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// withRowMasks gives each row of a batch update a mask of the fields that its JSON has, unless it has a mask
// already. Decoding would otherwise lose the difference between a missing field and an empty one. The generated
// code does the same for a PATCH.
func withRowMasks(r *http.Request, body []byte) ([]byte, error) {
	if routeOf(r) != "/v1/links:batchUpdate" || len(bytes.TrimSpace(body)) == 0 {
		return body, nil
	}
	var (
		request kurzv1.BatchUpdateLinksRequest
		sent    struct {
			Links []map[string]json.RawMessage `json:"links"`
		}
	)
	err := protojson.Unmarshal(body, &request)
	if err == nil {
		err = json.Unmarshal(body, &sent)
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	changeable := new(kurzv1.LinkChanges).ProtoReflect().Descriptor().Fields()
	for i, row := range request.GetLinks() {
		if len(row.GetUpdateMask().GetPaths()) > 0 {
			continue
		}
		row.UpdateMask = &fieldmaskpb.FieldMask{}
		for j := range changeable.Len() {
			if field := changeable.Get(j); sent.Links[i][field.TextName()] != nil || sent.Links[i][field.JSONName()] != nil {
				row.UpdateMask.Paths = append(row.UpdateMask.Paths, field.TextName())
			}
		}
	}
	return protojson.Marshal(&request)
}
