// Package dynamo keeps links, documents and counters in DynamoDB.
//
// There are four tables, each keyed by the strings pk and sk. The links and control tables may be global
// tables. The state and counters tables are regional. Their partition keys start with "<region>|", so regions
// that share those tables never share an item. The package uses no transactions and no TTLs, and scans a
// table only for backups and until the term entries are complete (see terms.go).
package dynamo

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kurz-links/kurz/services/internal/store"
)

// DB is one region's set of tables.
type DB struct {
	cfg                             aws.Config
	links, control, state, counters table
	now                             func() time.Time
	regions                         RegionConfig
	outage                          *outageDetector
}

// RegionConfig describes this region's place in a deployment of several regions. The zero value is right for
// a single region.
type RegionConfig struct {
	// Name is the name under which state and counters are stored. The default is the SDK's region.
	Name string
	// Home, if it is set, is the AWS region that receives the global tables' writes and consistent reads.
	Home string
	// Others are the other AWS regions that have replicas.
	Others []string
}

// New returns the tables whose names start with prefix. It does no I/O.
func New(cfg aws.Config, prefix string) *DB { return NewInRegion(cfg, prefix, RegionConfig{}) }

// NewInRegion is like New, for a deployment of several regions.
func NewInRegion(cfg aws.Config, prefix string, regions RegionConfig) *DB {
	regions.Name = cmp.Or(regions.Name, cfg.Region)
	outage := &outageDetector{silenceLimit: defaultSilenceLimit, outageTimeout: defaultOutageTimeout}
	client := dynamodb.NewFromConfig(cfg)
	primary := dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		o.Region = cmp.Or(regions.Home, cfg.Region)
		o.APIOptions = append(slices.Clip(o.APIOptions), outage.register, registerAmbiguityTracker)
	})
	global := func(suffix string) table { return table{client: client, primary: primary, name: prefix + suffix} }
	regional := func(suffix string) table {
		return table{client: client, primary: client, name: prefix + suffix, scope: regions.Name + "|"}
	}
	return &DB{
		cfg:      cfg,
		links:    global("-links"),
		control:  global("-control"),
		state:    regional("-state"),
		counters: regional("-counters"),
		now:      time.Now,
		regions:  regions,
		outage:   outage,
	}
}

// Region returns the name that the state and the counters are kept under.
func (db *DB) Region() string { return db.regions.Name }

// CutOff reports whether the global tables have stopped answering writes and consistent reads.
func (db *DB) CutOff() bool { return db.outage.inOutage(time.Now()) }

// EventualControl returns the control store with eventually consistent reads. Those still work in a region
// that is cut off from the others.
func (db *DB) EventualControl() store.Documents { return documents{db.control, store.Eventual} }

// Stores returns every store except Changes, which is read from the stream of LinksTable.
func (db *DB) Stores() store.Stores {
	return store.Stores{
		Links:    db.linkStore(),
		Indexer:  db.linkStore(),
		Control:  documents{db.control, store.Strong},
		State:    documents{db.state, store.Strong},
		Counters: counters{table: db.counters, now: db.now, busy: newBusyHours(), groups: newGroupCache()},
		Backups:  backups{db},
	}
}

func (db *DB) linkStore() links {
	progress := store.NewCollection[backfillProgress](documents{db.state, store.Strong}, backfillCollection)
	return links{table: db.links, terms: db.control, backfill: &backfill{progress: progress}, now: db.now}
}

// LinksTable returns the name of the table whose stream carries the writes to links.
func (db *DB) LinksTable() string { return db.links.name }

func (db *DB) tables() []table { return []table{db.links, db.control, db.state, db.counters} }
