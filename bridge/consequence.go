package bridge

import (
	"fmt"

	"sluice/bridge/config"
	"sluice/connectors"
)

// Consequences says in sentences what a person should know before a bridge is changed. A
// change that only applies to the records still to come has none. otherSource and
// otherDestination say that an end's connection may now lead to another system.
func Consequences(was, is config.Bridge, otherSource, otherDestination bool) (all []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	log, moved := was.From.Kind.Traits().Log, was.To != is.To
	add(was.From != is.From && !log, "Messages that still wait in the old source stay there.")
	add(was.From != is.From && is.From.Kind.Traits().Log, "The new source is read from where start says.")
	add(otherSource && log, "If the source's connection now leads to another system, the bridge stops until someone chooses where to read on.")
	add(moved, "The new destination gets only the records that are not delivered yet%s", rewindHint(log))
	add(otherDestination && !moved, "If the destination's connection now leads to another system, that gets only the records that are not delivered yet.")
	add(!moved && was.Format != is.Format, "The destination will hold both formats, %s and then %s, and its consumers must read both.", was.Format, is.Format)
	add(!moved && was.KeepPartition != is.KeepPartition, "A key may move to another partition, so its records from before and after the change have no order.")
	add(was.From == is.From && was.Start != is.Start, "A new start moves no checkpoint: to read from there, rewind the bridge.")

	before, after := PromiseOf(was), PromiseOf(is)
	add(before.Name != after.Name, "The promise changes from “%s” to “%s”.", before.Name, after.Name)
	add(ordered(was) && !ordered(is), "%s", after.Order)

	const forgets = "so a repeat of a record from before the change is delivered again"
	deduped := was.Dedup.By != "" && is.Dedup.By != ""
	add(was.Dedup.By != "" && !deduped, "Repeats are no longer dropped.")
	add(deduped && was.Dedup.By != is.Dedup.By, "The ids that dedup remembers came from the old expression, %s.", forgets)
	add(deduped && was.Dedup.By == is.Dedup.By && transactional(was) && (moved || otherDestination || !transactional(is)),
		"The ids that dedup remembers are kept with the old destination's transactions and are left behind, %s.", forgets)

	if was.From != is.From || was.Queue != is.Queue {
		all = append(all, leftovers(was)...)
	}
	return all
}

func rewindHint(log bool) string {
	if log {
		return ". To fill it with the earlier ones, rewind the bridge."
	}
	return "."
}

// Farewell says what follows from a bridge's removal.
func Farewell(was config.Bridge) []string {
	first := "Delivery stops once the records in flight have arrived. Messages then wait in the queue until they expire."
	if was.From.Kind.Traits().Log {
		first = "Delivery stops once the records in flight have arrived. The checkpoint and the dead letters are kept."
	}
	return append([]string{first}, leftovers(was)...)
}

// leftovers names what a bridge made at its source, and Sluice does not remove.
func leftovers(b config.Bridge) []string {
	switch {
	case b.From.Kind == connectors.SNS && b.Queue == "":
		return []string{"The bridge's own queue, named sluice- and the bridge's name, stays subscribed and keeps filling: delete it once it is not needed."}
	case b.From.Kind == connectors.SNS:
		return []string{"The queue " + b.Queue + " is no longer read, and keeps filling."}
	}
	return nil
}
