package alert

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sluice/store"
)

// The statuses of a message.
const (
	StatusFiring  = "firing"
	StatusCleared = "cleared"
	StatusTest    = "test"
)

// Message is what a webhook or an SNS topic receives.
type Message struct {
	// ID is the same in every attempt to send one message.
	ID     string `json:"id"`
	Status string `json:"status"`
	// Alert is the same in all messages about one alert.
	Alert       int64     `json:"alert"`
	Rule        string    `json:"rule"`
	SubjectType string    `json:"subject_type"`
	Subject     string    `json:"subject"`
	Title       string    `json:"title"`
	Detail      string    `json:"detail"`
	URL         string    `json:"url"`
	FiredAt     time.Time `json:"fired_at"`
	ClearedAt   time.Time `json:"cleared_at,omitzero"`
}

func (s *Service) messageOf(a store.Alert) Message {
	m := Message{
		Status: StatusFiring, Alert: a.ID, Rule: a.Rule, SubjectType: a.SubjectType, Subject: a.Subject,
		Title: a.Title, Detail: a.Detail, URL: s.opts.URL + a.Path, FiredAt: a.FiredAt.UTC(), ClearedAt: a.ClearedAt.UTC(),
	}
	if !a.ClearedAt.IsZero() {
		m.Status, m.Title = StatusCleared, "Cleared: "+a.Title
	}
	return m
}

// to gives the message an id, and addresses it to each of the channels.
func (m Message) to(channels []string, now time.Time) (all []store.Outgoing) {
	for _, name := range channels {
		m.ID = rand.Text()
		body, _ := json.Marshal(m) // strings and present times always encode
		all = append(all, store.Outgoing{Channel: name, Body: body, CreatedAt: now})
	}
	return all
}

// slackEscape disarms Slack's mentions and links.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

var slackSigns = map[string]string{StatusFiring: "🔴", StatusCleared: "🟢", StatusTest: "🔔"}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitempty"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

// slack is the message as an incoming webhook takes it. Only the link is markup.
func (m Message) slack() ([]byte, error) {
	// A section holds 3,000 characters, and an escape takes up to five.
	plain := func(text string) string { return slackEscape.Replace(fmt.Sprintf("%.590s", text)) }
	title, detail := plain(slackSigns[m.Status]+" "+m.Title), plain(m.Detail)
	link := "<" + slackEscape.Replace(m.URL) + "|Open in Sluice>"
	return json.Marshal(struct {
		Text   string       `json:"text"`
		Markup bool         `json:"mrkdwn"`
		Unfurl bool         `json:"unfurl_links"`
		Blocks []slackBlock `json:"blocks"`
	}{Text: title + "\n" + detail + "\n" + link, Blocks: []slackBlock{
		{"section", slackText{"plain_text", title, new(false)}},
		{"section", slackText{"plain_text", detail, new(false)}},
		{"section", slackText{Type: "mrkdwn", Text: link}},
	}})
}
