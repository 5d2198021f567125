package link

import (
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/gen/storedv1"
)

// recordVersion must rise for a record that an older build would serve wrongly
// by ignoring one of its fields.
const recordVersion = 1

// These pools reuse the message, and a buffer that fits most payloads. Otherwise the two would be most
// of what a call allocates.
var (
	records = sync.Pool{New: func() any { return new(storedv1.Link) }}
	buffers = sync.Pool{New: func() any { return new([512]byte) }}
)

func borrowRecord() *storedv1.Link { return records.Get().(*storedv1.Link) }

func returnRecord(r *storedv1.Link) {
	r.Reset()
	records.Put(r)
}

// Encode returns l's stored form, which every store and cache uses.
func Encode(l *Link) ([]byte, error) {
	r := borrowRecord()
	defer returnRecord(r)
	*r = storedv1.Link{
		Domain:         l.Domain,
		Code:           l.Code,
		Kind:           uint32(l.Kind),
		Workspace:      l.Workspace,
		Url:            l.URL,
		Title:          l.Title,
		Tags:           l.Tags,
		Metadata:       l.Metadata,
		StartsAt:       toMicros(l.StartsAt),
		ExpiresAt:      toMicros(l.ExpiresAt),
		Disabled:       l.Disabled,
		RedirectStatus: int64(l.RedirectStatus),
		Version:        l.Version,
		CreatedAt:      toMicros(l.CreatedAt),
		UpdatedAt:      toMicros(l.UpdatedAt),
		DeletedAt:      toMicros(l.DeletedAt),
		PurgedAt:       toMicros(l.PurgedAt),
		CreatedBy:      l.CreatedBy,
		CreatorUserId:  l.CreatorUserID,
		OwnerId:        l.OwnerID,
		CreateToken:    l.CreateToken[:],
		WriteToken:     l.LastWrite.Token[:],
		WriteActor:     l.LastWrite.Actor,
		WriteRegion:    l.LastWrite.Region,
		ForwardQuery:   l.ForwardQuery,
		PasswordHash:   l.PasswordHash,
		MaxClicks:      l.MaxClicks,
		BlockedAt:      toMicros(l.BlockedAt),
		BlockReason:    l.BlockReason,

		Campaign:           l.Campaign,
		TrackConversions:   l.TrackConversions,
		ImportedAt:         toMicros(l.Import.At),
		ImportedVersion:    l.Import.Version,
		ImportedClicks:     l.Import.Clicks,
		ImportedClicksUsed: l.Import.ClicksUsed,
	}
	for _, rule := range l.Rules {
		r.Rules = append(r.Rules, &storedv1.Rule{Url: rule.URL, Country: rule.Country, System: rule.System, Device: rule.Device, Language: rule.Language})
	}
	for _, variant := range l.Variants {
		r.Variants = append(r.Variants, &storedv1.Variant{Url: variant.URL, Weight: int64(variant.Weight)})
	}
	buffer := buffers.Get().(*[512]byte)
	defer buffers.Put(buffer)
	payload, err := proto.MarshalOptions{}.MarshalAppend(buffer[:0], r)
	if err != nil {
		return nil, fmt.Errorf("encode link: %w", err)
	}
	return envelope.Seal(recordVersion, payload), nil
}

// Decode reads what Encode wrote. Its errors wrap envelope.ErrDamaged or envelope.ErrNewer.
func Decode(record []byte) (Link, error) {
	payload, err := envelope.Open(recordVersion, record)
	if err != nil {
		return Link{}, fmt.Errorf("link record: %w", err)
	}
	r := borrowRecord()
	defer returnRecord(r)
	if err := proto.Unmarshal(payload, r); err != nil {
		return Link{}, fmt.Errorf("link record: %w: %w", envelope.ErrDamaged, err)
	}
	l := Link{
		Ref: Ref{Domain: r.Domain, Code: r.Code},
		Settings: Settings{
			URL:            r.Url,
			Title:          r.Title,
			Tags:           r.Tags,
			Metadata:       r.Metadata,
			StartsAt:       fromMicros(r.StartsAt),
			ExpiresAt:      fromMicros(r.ExpiresAt),
			Disabled:       r.Disabled,
			RedirectStatus: int(r.RedirectStatus),
			ForwardQuery:   r.ForwardQuery,
			PasswordHash:   r.PasswordHash,
			MaxClicks:      r.MaxClicks,

			Campaign:         r.Campaign,
			TrackConversions: r.TrackConversions,
		},
		Kind:          Kind(r.Kind),
		Workspace:     r.Workspace,
		Version:       r.Version,
		CreatedAt:     fromMicros(r.CreatedAt),
		UpdatedAt:     fromMicros(r.UpdatedAt),
		DeletedAt:     fromMicros(r.DeletedAt),
		PurgedAt:      fromMicros(r.PurgedAt),
		BlockedAt:     fromMicros(r.BlockedAt),
		BlockReason:   r.BlockReason,
		CreatedBy:     r.CreatedBy,
		CreatorUserID: r.CreatorUserId,
		OwnerID:       r.OwnerId,
		LastWrite:     Write{Actor: r.WriteActor, Region: r.WriteRegion},
		Import:        Import{At: fromMicros(r.ImportedAt), Version: r.ImportedVersion, Clicks: r.ImportedClicks, ClicksUsed: r.ImportedClicksUsed},
	}
	for _, rule := range r.Rules {
		l.Rules = append(l.Rules, Rule{URL: rule.GetUrl(), Country: rule.GetCountry(), System: rule.GetSystem(), Device: rule.GetDevice(), Language: rule.GetLanguage()})
	}
	for _, variant := range r.Variants {
		l.Variants = append(l.Variants, Variant{URL: variant.GetUrl(), Weight: int(variant.GetWeight())})
	}
	if len(l.Metadata) == 0 {
		l.Metadata = nil // Protobuf makes the map even for a field that it then skips.
	}
	copy(l.CreateToken[:], r.CreateToken)
	copy(l.LastWrite.Token[:], r.WriteToken)
	return l, nil
}

func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
