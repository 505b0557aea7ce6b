package views

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/catalog"
	"sluice/bridge/monitor"
	"sluice/bridge/rules"
	"sluice/bridge/verdict"
)

// concern is a kind of finding. The worst comes first.
type concern int

const (
	losesRecords concern = iota
	groupLosesRecords
	isHalted
	lostRecords
	groupStalled
	notInEffect
	nodesDiffer
	connectionFails
	isRetrying
	isBehind
	groupBehind
	maskUnmet
	channelFails
	faultsFail
	hasHotKey
	hasLetters
	queuesHold
	isCatchingUp
	isPaused
)

// concerns words each kind: the verdict for one bridge and for many, and the
// label of the link to the next action.
var concerns = map[concern]struct {
	look
	one, many, action string
}{
	losesRecords:      {look{tone: bad, icon: "alert"}, "bridge is about to lose records", "bridges are about to lose records", "Resolve"},
	groupLosesRecords: {look{tone: bad, icon: "alert"}, "consumer group is about to lose records", "consumer groups are about to lose records", "See the group"},
	isHalted:          {look{tone: bad, icon: "stop"}, "bridge is not delivering", "bridges are not delivering", "Resolve"},
	lostRecords:       {look{tone: bad, icon: "alert"}, "bridge missed expired records", "bridges missed expired records", "Review the gap"},
	groupStalled:      {look{tone: bad, icon: "stop"}, "consumer group is stalled", "consumer groups are stalled", "See the group"},
	notInEffect:       {look{tone: bad, icon: "wrench"}, "setting is not in effect", "settings are not in effect", "Mend it"},
	nodesDiffer:       {look{tone: bad, icon: "wrench"}, "setting differs between nodes", "settings differ between nodes", "See the nodes"},
	connectionFails:   {look{tone: bad, icon: "stop"}, "connection is failing", "connections are failing", "See the connections"},
	isRetrying:        {look{tone: warn, icon: "retry"}, "bridge is held up, and keeps trying", "bridges are held up, and keep trying", "See why"},
	maskUnmet:         {look{tone: warn, icon: "alert"}, "bridge has a mask that matches nothing", "bridges have a mask that matches nothing", "Check the mask"},
	isBehind:          {look{tone: warn, icon: "alert"}, "bridge is falling behind", "bridges are falling behind", "See the lag"},
	groupBehind:       {look{tone: warn, icon: "alert"}, "consumer group is falling behind", "consumer groups are falling behind", "See the group"},
	channelFails:      {look{tone: warn, icon: "bell"}, "channel is not getting its alerts", "channels are not getting their alerts", "See the channels"},
	faultsFail:        {look{tone: warn, icon: "alert"}, "bridge cannot publish its fault events", "bridges cannot publish their fault events", "See why"},
	hasHotKey:         {look{tone: warn, icon: "alert"}, "bridge is held back by a hot key", "bridges are held back by a hot key", "See the ways out"},
	hasLetters:        {look{tone: warn, icon: "inbox"}, "dead letter needs a look", "dead letters need a look", "Inspect"},
	queuesHold:        {look{tone: warn, icon: "inbox"}, "dead-letter queue holds messages", "dead-letter queues hold messages", "See the queues"},
	isCatchingUp:      {look{tone: warn, icon: "clock"}, "bridge is catching up", "bridges are catching up", "See the lag"},
	isPaused:          {look{tone: idle, icon: "pause"}, "bridge is paused", "bridges are paused", "Open"},
}

// finding is one thing that needs attention.
type finding struct {
	concern concern
	// subject is empty for a finding about all the bridges.
	subject, title, detail, url string
	since                       time.Time
	// weight is what the finding adds to the count in the verdict.
	weight int64
	// expiry orders those that lose records.
	expiry time.Duration
}

// withLoss adds the records that are going to expire, which outweigh all else once it is soon.
func (f finding) withLoss(v verdict.Verdict, soon concern) finding {
	if losesWithin(v, lossAhead) {
		f.title += ", and " + v.Loss()
	}
	if losesWithin(v, lossSoon) {
		f.concern, f.expiry = soon, v.Expiry
	}
	return f
}

func findingsOf(b *bridge.Status) (found []finding) {
	add := func(c concern, title, detail string, since time.Time) {
		found = append(found, finding{concern: c, subject: b.Name, title: title, detail: capital(detail), url: BridgeURL(b.Name), since: since, weight: 1})
	}
	v := b.Verdict
	switch explained := strings.TrimSpace(v.Reason + " " + b.Bottleneck.Detail); {
	case b.State.Halted():
		add(isHalted, b.State.Phrase(), b.Reason, b.Since)
	case b.State == bridge.Paused:
		add(isPaused, "is paused", backlog(b), b.Since)
	case v.Kind == verdict.Stalled && b.State == bridge.Retrying:
		add(isHalted, "is stalled", cmp.Or(b.Reason, v.Reason), b.Since)
	case v.Kind == verdict.Stalled:
		add(isHalted, "is stalled", cmp.Or(b.Reason, v.Reason), time.Time{})
	case b.State == bridge.Retrying, startsSlowly(b):
		add(isRetrying, b.State.Phrase(), b.Reason, b.Since)
	case v.Kind == verdict.FallingBehind:
		add(isBehind, "is falling behind", explained, time.Time{})
	case v.Kind == verdict.CatchingUp:
		add(isCatchingUp, "is catching up", explained, time.Time{})
	case b.Bottleneck.Kind == bridge.HotKey:
		add(hasHotKey, "is held back by one key", b.Bottleneck.Detail, time.Time{})
	}
	if len(found) > 0 {
		found[0] = found[0].withLoss(v, losesRecords)
	}
	if b.FaultsTrouble != "" {
		add(faultsFail, "cannot publish its fault events", b.FaultsTrouble, time.Time{})
	}
	if len(b.UnmetMasks) > 0 && b.Masked >= rules.MaskTrial {
		add(maskUnmet, "has a mask that matches nothing", unmetMasks(b), time.Time{})
	}
	if more := len(b.Gaps) - 1; more >= 0 {
		add(lostRecords, "missed records that expired unread", b.Gaps[0].Detail+when(more > 0, " And "+plural(more, "more gap.", "more gaps.")), b.Gaps[0].Time)
	}
	return found
}

func unmetMasks(b *bridge.Status) string {
	return "No record has had " + strings.Join(b.UnmetMasks, " or ") + " since the bridge started (" + exact(b.Masked) +
		" checked). If the path is misspelt, the field is being sent in the clear."
}

// findings has one for all the members of a family that share a concern, in the words of the worst.
func (f Fleet) findings() (found []finding) {
	type kin struct {
		family  string
		concern concern
	}
	places := map[kin]int{}
	for i := range f {
		for _, each := range findingsOf(&f[i]) {
			k := kin{f[i].Family, each.concern}
			at, known := places[k]
			switch {
			case k.family == "" || !known:
				places[k], found = len(found), append(found, each)
			case each.expiry < found[at].expiry:
				each.weight += found[at].weight
				found[at] = each
			default:
				found[at].weight++
			}
		}
	}
	for k, at := range places {
		if each := &found[at]; each.weight > 1 {
			each.detail = each.subject + " " + each.title + ". " + each.detail
			each.subject, each.title, each.url = k.family, "· "+plural(each.weight, "", concerns[k.concern].many), FamilyURL(k.family)
		}
	}
	return found
}

func groupFinding(g *catalog.Group) finding {
	f := finding{
		concern: groupBehind, subject: g.Connection + "/" + g.Name, title: "is a consumer group that is " + string(g.Verdict.Kind),
		detail: g.Verdict.Reason, url: monitor.GroupPath(g.Connection, g.Name), weight: 1,
	}
	if g.Verdict.Kind == verdict.Stalled {
		f.concern = groupStalled
	}
	return f.withLoss(g.Verdict, groupLosesRecords)
}

// findings lists what needs attention, worst first.
func (d OverviewData) findings() []finding {
	found := append(d.Fleet.findings(), d.letterFindings()...)
	for _, g := range d.Groups {
		found = append(found, groupFinding(g))
	}
	for _, def := range d.Troubled {
		found = append(found, finding{
			concern: notInEffect, subject: def.Name, title: "is a " + string(def.Kind) + " that is not wholly in effect",
			detail: capital(def.Trouble), url: "/settings/" + string(def.Kind) + "s", weight: 1,
		})
	}
	for _, c := range d.Connections {
		if c.Problem != "" {
			found = append(found, finding{concern: connectionFails, subject: c.Name, title: "is a connection that is failing", detail: capital(c.Problem), url: ConnectionsURL, weight: 1})
		}
	}
	for _, m := range d.Mismatches {
		found = append(found, finding{concern: nodesDiffer, title: m.Title, detail: m.Detail, url: NodesURL, weight: 1})
	}
	for _, m := range d.Outbox {
		if m.Failure != "" {
			found = append(found, finding{
				concern: channelFails, subject: m.Channel, title: "has not taken " + plural(m.Waiting, "message", "messages") + " about alerts",
				detail: capital(m.Failure) + ". Sluice keeps trying.", url: AlertSettingsURL, since: m.CreatedAt, weight: 1,
			})
		}
	}
	slices.SortStableFunc(found, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.concern, b.concern), cmp.Compare(a.expiry.Round(time.Minute), b.expiry.Round(time.Minute)))
	})
	return found
}

// failing names the connections that do not answer. The findings above them may be their symptoms.
func (d OverviewData) failing() (names []string) {
	for _, c := range d.Connections {
		if c.Problem != "" {
			names = append(names, c.Name)
		}
	}
	return names
}

func (d OverviewData) letterFindings() (found []finding) {
	if n := d.Unresolved.total(); n > 0 {
		found = append(found, finding{
			concern: hasLetters, title: plural(n, "dead letter waits in the inbox", "dead letters wait in the inbox"),
			detail: d.Unresolved.shares(), url: lettersSection.url, weight: n,
		})
	}
	if queues, messages := holding(d.Queues); len(queues) > 0 {
		var shares []string
		for i := range queues {
			shares = append(shares, exact(messagesIn(&queues[i]))+" in "+queues[i].Resource.Name)
		}
		found = append(found, finding{
			concern: queuesHold, title: plural(messages, "message waits", "messages wait") + " in other systems' dead-letter queues",
			detail: some(shares) + ".", url: QueuesURL, weight: int64(len(queues)),
		})
	}
	return found
}

// shares names those with the most dead letters.
func (u Unresolved) shares() string {
	var shares []string
	for _, name := range slices.SortedFunc(maps.Keys(u), func(a, b string) int { return cmp.Or(cmp.Compare(u[b], u[a]), cmp.Compare(a, b)) }) {
		if u[name] > 0 {
			shares = append(shares, exact(u[name])+" from "+cmp.Or(name, "other systems"))
		}
	}
	return some(shares) + "."
}

// verdict answers "is anything wrong?" with the worst kind of finding.
func (f Fleet) verdict(found []finding) look {
	if len(found) > 0 {
		var n int64
		for _, each := range found {
			if each.concern == found[0].concern {
				n += each.weight
			}
		}
		worst := concerns[found[0].concern]
		return look{worst.tone, worst.icon, plural(n, worst.one, worst.many)}
	}
	if starting := f.where(func(b *bridge.Status) bool { return b.State == bridge.Starting }); len(starting) > 0 {
		return look{idle, "clock", plural(len(starting), "bridge is starting", "bridges are starting")}
	}
	return look{good, "check", "Nothing needs attention"}
}
