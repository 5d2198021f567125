package importer

import (
	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// receiptStore keeps the receipts of a dry run. A receipt describes a link that would have been
// stored, and its key is a place: the server's opaque name for a slot. The zero value is empty.
type receiptStore struct{ spillMap }

// find returns the receipts that are stored under the places of results.
func (s *receiptStore) find(results []*kurzv1.ImportResult) (receipts [][]byte, err error) {
	for _, result := range results {
		for _, place := range result.GetPlaces() {
			receipt, err := s.get(place)
			if err != nil {
				return nil, err
			}
			if receipt != nil {
				receipts = append(receipts, receipt)
			}
		}
	}
	return receipts, nil
}

// add puts each receipt in the first of its places that is free.
func (s *receiptStore) add(results []*kurzv1.ImportResult) error {
	for _, result := range results {
		if len(result.GetReceipt()) == 0 {
			continue
		}
		for _, place := range result.GetPlaces() {
			existing, err := s.get(place)
			if err != nil {
				return err
			}
			if existing == nil {
				if err := s.put(place, result.GetReceipt()); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}
