package link_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/testenv/linktest"
)

// golden is goldenLink as version 1 stores it. Every later build must read it.
const golden = "010a0a676f2e6578616d706c65120553c3bcc39f180222047465616d2a1568747470733a2f2f6578616d706c652e636f" +
	"6d2f6130b402380740c0e4c3add3fe920348c0ac92e2e0fe9203520763726561746f725a100100000000000000000000" +
	"00000000026210030000000000000000000000000000046a06656469746f72720265757a055469746c65820101628201" +
	"01618a01060a016b1201769001c0bcafcbfbfe92039801c0a4bbba8ecc961fa00101a801c0f4e096eefe9203934fe342"

var noon = time.Date(2026, 3, 1, 12, 0, 0, 123456000, time.UTC)

func goldenLink() link.Link {
	return link.Link{
		Ref: link.Ref{Domain: "go.example", Code: "Süß"},
		Settings: link.Settings{
			URL: "https://example.com/a", Title: "Title", Tags: []string{"b", "a"}, Metadata: map[string]string{"k": "v"},
			StartsAt: noon.Add(3 * time.Hour), ExpiresAt: noon.AddDate(500, 0, 0), Disabled: true, RedirectStatus: 308,
		},
		Kind: link.Alias, Workspace: "team", Version: 7,
		CreatedAt: noon, UpdatedAt: noon.Add(time.Hour), DeletedAt: noon.Add(2 * time.Hour),
		CreatedBy: "creator", CreateToken: link.Token{0: 1, 15: 2},
		LastWrite: link.Write{Token: link.Token{0: 3, 15: 4}, Actor: "editor", Region: "eu"},
	}
}

func fullLink() link.Link {
	l := goldenLink()
	l.Import = link.Import{At: noon.Add(time.Minute), Version: 2, Clicks: 40, ClicksUsed: 3}
	l.ForwardQuery, l.PasswordHash, l.MaxClicks = true, "hash", 1<<40
	l.Rules = []link.Rule{
		{URL: "https://example.com/br", Country: "BR", System: "ios", Device: "tablet", Language: "pt-br"},
		{URL: "https://example.com/at", Country: "AT"},
	}
	l.Variants = []link.Variant{{URL: "https://example.com/y", Weight: 3}, {URL: "https://example.com/x"}}
	l.BlockedAt, l.BlockReason = noon.Add(4*time.Hour), "phishing"
	l.CreatorUserID, l.OwnerID = "usr_creator", "usr_owner"
	l.PurgedAt = noon.Add(5 * time.Hour)
	return l
}

func encode(t testing.TB, l link.Link) []byte {
	t.Helper()
	record, err := link.Encode(&l)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func wantDecoded(t *testing.T, record []byte, want link.Link) {
	t.Helper()
	got, err := link.Decode(record)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("error %v (-want +got):\n%s", err, diff)
	}
}

func TestEveryFieldRoundTrips(t *testing.T) {
	full := fullLink()
	full.Settings = linktest.Settings(t)
	for _, part := range []reflect.Value{
		reflect.ValueOf(full), reflect.ValueOf(full.Settings), reflect.ValueOf(full.LastWrite),
		reflect.ValueOf(full.Rules[0]), reflect.ValueOf(full.Variants[0]),
	} {
		for field, value := range part.Fields() {
			if value.IsZero() {
				t.Errorf("fullLink leaves %s unset, so nothing checks that it is stored", field.Name)
			}
		}
	}
	old := link.Link{CreatedAt: time.Date(1969, 1, 1, 0, 0, 0, 1000, time.UTC)}
	for _, l := range []link.Link{full, fullLink(), {}, old} {
		wantDecoded(t, encode(t, l), l)
	}
}

func TestGoldenRecordIsRead(t *testing.T) {
	record, err := hex.DecodeString(golden)
	if err != nil {
		t.Fatal(err)
	}
	wantDecoded(t, record, goldenLink())
}

func payload(record []byte) []byte { return bytes.Clone(record[1 : len(record)-envelope.Overhead+1]) }

func TestUnknownFieldIsIgnored(t *testing.T) {
	const field1000 = "\xc0\x3e\x01"
	wantDecoded(t, envelope.Seal(1, append(payload(encode(t, fullLink())), field1000...)), fullLink())
}

func TestUnreadableRecordsSayWhy(t *testing.T) {
	record := encode(t, fullLink())
	for name, c := range map[string]struct {
		record []byte
		want   error
	}{
		"empty":        {nil, envelope.ErrDamaged},
		"cut":          {record[:len(record)-1], envelope.ErrDamaged},
		"another URL":  {bytes.Replace(record, []byte(".com"), []byte(".org"), 1), envelope.ErrDamaged},
		"not protobuf": {envelope.Seal(1, []byte{0xff}), envelope.ErrDamaged},
		"newer":        {envelope.Seal(2, payload(record)), envelope.ErrNewer},
	} {
		if _, err := link.Decode(c.record); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestEncodeRefusesTextThatDecodeWould(t *testing.T) {
	if _, err := link.Encode(&link.Link{Settings: link.Settings{Title: "\xff"}}); err == nil {
		t.Fatal("a title that is not UTF-8 was encoded")
	}
}

// The input is sealed first, or nothing would get past the checksum.
func FuzzDecode(f *testing.F) {
	f.Add(payload(encode(f, fullLink())))
	f.Add([]byte{})
	f.Add([]byte("\x5a\x01\x07")) // A token of one byte.
	f.Add([]byte{0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		if l, err := link.Decode(envelope.Seal(1, data)); err == nil {
			wantDecoded(t, encode(t, l), l)
		} else if !errors.Is(err, envelope.ErrDamaged) {
			t.Fatal(err)
		}
	})
}
