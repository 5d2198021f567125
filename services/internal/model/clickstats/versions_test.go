package clickstats

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"testing"
)

// These are the batch, the parts and a report of fuzzSeed, as the first release encoded them.
const (
	firstBatch = "0609612e6578616d706c650177082e6578616d706c65076578616d706c650678616d706c6505616d706c65000163025802000000000000000100000000" +
		"00000001630258020000010000000003000000000000000163025f020000020000000004000000000000000163025f02000003000000010500000000000000" +
		"01630266020000040000000006000000000000"
	firstParts = "2701d804020002010000000409612e6578616d706c6501082e6578616d706c6501000000000000001b01df040101020200000002076578616d706c6501" +
		"000000000000001901e604010002040000000205616d706c650100000000000000"
	firstReport = "0100a00b040103d8040200070101070100040100000002000000040000000809612e6578616d706c6501082e6578616d706c6501076578616d706c6501" +
		"05616d706c65010000000000000016646098"
)

func unhex(t *testing.T, text string) []byte {
	data, err := hex.DecodeString(text)
	must(t, err)
	return data
}

func TestWhatTheFirstReleaseEncodedIsRead(t *testing.T) {
	want, parts := fuzzSeed()
	var batch Batch
	must(t, batch.Decode(unhex(t, firstBatch)))
	if !reflect.DeepEqual(batch.Hits, want.Hits) || !reflect.DeepEqual(batch.Names.list, want.Names.list) {
		t.Errorf("got the batch %+v, want %+v", batch, want)
	}
	if !bytes.Equal(parts, unhex(t, firstParts)) {
		t.Errorf("parts without a tag or a campaign are now %x", parts)
	}
	report, err := DecodeReport(unhex(t, firstReport))
	must(t, err)
	if got, want := report.Encode(), reportOf(t, Span{0, Day}, parts).Encode(); !bytes.Equal(got, want) {
		t.Errorf("got the report %x, want %x", got, want)
	}
}

// The first release reads a report up to the end of its audience, and takes a header for a part without buckets.
func TestTheFirstReleaseFindsWhatItKnows(t *testing.T) {
	batch, _ := fuzzSeed()
	var points []Point
	for _, h := range batch.Hits {
		h.Point.Role, h.Point.Labels[Campaign] = InLink, batch.Names.Label("spring")
		points = append(points, h.Point)
	}
	tagged := encode(points, &batch.Names)
	var withBuckets Parts
	for r := (reader{rest: tagged}); len(r.rest) > 0; {
		if body := r.take(r.size()); body[0] != 0 {
			withBuckets = append(append(withBuckets, byte(len(body))), body...)
		}
	}
	if !bytes.Equal(withBuckets, unhex(t, firstParts)) || len(tagged) == len(withBuckets) {
		t.Errorf("the parts with buckets in %x are %x", tagged, withBuckets)
	}

	const checksumBytes = 4
	first, encoded := unhex(t, firstReport), reportOf(t, Span{0, Day}, tagged).Encode()
	if !bytes.HasPrefix(encoded, first[:len(first)-checksumBytes]) {
		t.Errorf("the report %x does not start like %x", encoded, first)
	}
	report, err := DecodeReport(encoded)
	if must(t, err); report.Audience.breakdowns[Campaign].clicks("spring") != 4 {
		t.Errorf("the campaigns arrive as %v", report.Audience.breakdowns[Campaign].entries)
	}
}
