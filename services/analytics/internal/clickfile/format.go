package clickfile

import "github.com/parquet-go/parquet-go"

const (
	versionKey = "kurz.archive.version"
	// Version 1 is sorted by time, and has neither campaigns nor Notes.
	firstVersion, version = "1", "2"
	notesKey              = "kurz.archive.notes"
)

// rowBeforeCampaigns has the columns of version 1. The zero value of an optional column is written as NULL.
type rowBeforeCampaigns struct {
	Time      int64  `parquet:"time,timestamp(millisecond),delta"`
	Workspace string `parquet:"workspace,dict"`
	Domain    string `parquet:"domain,dict"`
	Code      string `parquet:"code,dict"`
	Bot       bool   `parquet:"bot"`
	Visitor   uint64 `parquet:"visitor,optional"`
	Referrer  string `parquet:"referrer,optional,dict"`
	Country   string `parquet:"country,optional,dict"`
	Browser   string `parquet:"browser,optional,dict"`
	System    string `parquet:"system,optional,dict"`
	Device    string `parquet:"device,optional,dict"`
	Region    string `parquet:"region,dict"`
	Variant   string `parquet:"variant,optional,dict"`
}

type row struct {
	rowBeforeCampaigns

	Campaign string `parquet:"campaign,optional,dict"`
}

var schema, schemaBeforeCampaigns = parquet.SchemaOf(row{}), parquet.SchemaOf(rowBeforeCampaigns{})

// The positions in a file of the columns that hold no text.
const (
	timePosition    = 0
	botPosition     = 4
	visitorPosition = 5
)

// position returns which of a file's columns c is.
func (c Column) position() int {
	if c <= Code {
		return timePosition + 1 + int(c)
	}
	return visitorPosition + 1 + int(c-Referrer)
}

// Notes is what kurz records about a file, as JSON in its metadata.
type Notes struct {
	// DefaultHost is the domain of the rows whose links are on the default domain. It is empty if the rows
	// were first written as version 1. Such a file still has no campaign column, because DuckDB expects
	// every file to have the columns of the first that it reads, and later files may be of version 1.
	DefaultHost string `json:"default_host,omitempty"`
	// Ends says where the file's clicks end in each shard of the stream that they came from.
	Ends map[string]string `json:"ends,omitempty"`
	// Replaces names the files that were merged into this one. Any that still exist hold duplicates.
	Replaces []string `json:"replaces,omitempty"`
}

func (n Notes) schema() *parquet.Schema {
	if n.DefaultHost == "" {
		return schemaBeforeCampaigns
	}
	return schema
}
