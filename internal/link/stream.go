package link

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SameStream reports whether now describes the stream that once gave created as
// its time of creation, and not a later one with its name. seen is a time, by
// the server's clock, at which that stream existed; zero if none is known.
//
// The time of creation alone can't tell. When a stream is edited between two
// restarts, nats-server 2.10 to 2.12 replace it with the time of the first.
// If seen is the time of the last message read, then a stream that is wrongly
// taken for a later one holds no message that was read.
func SameStream(now *jetstream.StreamInfo, created, seen time.Time) bool {
	if now.Created.Equal(created) {
		return true
	}
	oldest := now.State.FirstTime
	if now.State.Msgs == 0 {
		oldest = now.State.LastTime
	}
	stored := oldest.Unix() > 0 // a stream that never held a message gives year 1 or 1970
	if seen.IsZero() {
		return stored && oldest.Before(now.Created)
	}
	return !now.Created.After(seen) || stored && !oldest.After(seen)
}

// CountingTime is what a busy server may take, beyond any other request's time, to count
// a stream's messages for a consumer. It goes through the subjects of each block.
func CountingTime(stream *jetstream.StreamInfo) time.Duration {
	perSubject := 60 * time.Microsecond
	if stream.Config.Replicas > 1 {
		perSubject /= 6 // an election loses the request, and only the time limit shows that
	}
	return time.Duration(min(stream.State.NumSubjects, 5_000_000)) * perSubject
}
