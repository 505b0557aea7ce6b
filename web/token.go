package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"sluice/bridge/access"
	"sluice/timetext"
	"sluice/views"
)

// TokenList is the reply to GET /api/v1/tokens, newest first.
type TokenList struct {
	Tokens     []access.Token `json:"tokens"`
	NextBefore int64          `json:"next_before,omitempty"`
}

// TokenRequest is the body of POST /api/v1/tokens.
type TokenRequest struct {
	Name   string        `json:"name"`
	Grants access.Grants `json:"grants"`
	// ExpiresIn is a time such as 12h or 90d. The default is 30d.
	ExpiresIn string `json:"expires_in,omitempty"`
}

// NewToken is a token with its secret, which is not shown again.
type NewToken struct {
	access.Token
	Secret string `json:"secret"`
}

func tokenSubject(t access.Token) string {
	return fmt.Sprintf("token %d, %s (%s)", t.ID, t.Name, t.Grants)
}

func (s *server) addToken(r *http.Request, req TokenRequest) (made NewToken, err error) {
	if err := s.vetGrants(r, req.Grants, nil); err != nil {
		return made, err
	}
	lifetime := access.DefaultTokenLifetime
	if req.ExpiresIn != "" {
		if lifetime, err = timetext.Duration(req.ExpiresIn); err != nil {
			return made, invalid("a token expires in a time such as 12h or 90d, not %.40q", req.ExpiresIn)
		}
	}
	if made.Token, made.Secret, err = s.Access.AddToken(r.Context(), who(r), req.Name, req.Grants, lifetime); err == nil {
		did(r, tokenSubject(made.Token), 0)
	}
	return made, err
}

func (s *server) revokeToken(r *http.Request) (access.Token, error) {
	id, err := pathID(r)
	if err != nil {
		return access.Token{}, err
	}
	t, err := s.Access.RevokeToken(r.Context(), who(r), id)
	if err == nil {
		did(r, tokenSubject(t), 0)
	}
	return t, err
}

func (s *server) apiTokens(r *http.Request) (TokenList, error) {
	f := fieldsOf(r)
	before, limit := f.number("before"), f.limit()
	all, err := s.Access.Tokens(r.Context(), who(r))
	if err = cmp.Or(f.err, err); err != nil {
		return TokenList{}, err
	}
	all = slices.DeleteFunc(all, func(t access.Token) bool { return before > 0 && t.ID >= before })
	if len(all) > limit {
		return TokenList{all[:limit], all[limit-1].ID}, nil
	}
	return TokenList{Tokens: all}, nil
}

func (s *server) apiAddToken(r *http.Request) (NewToken, error) {
	var body TokenRequest
	if err := readJSON(r, &body, `{"name":"prometheus","grants":[{"role":"viewer"}],"expires_in":"90d"}`); err != nil {
		return NewToken{}, err
	}
	return s.addToken(r, body)
}

func (s *server) tokensPage(r *http.Request) (*views.Page, error) {
	return s.tokensWith(r, views.TokensData{Form: blankToken()}, nil)
}

func blankToken() views.Form {
	return views.Form{Values: views.GrantValues(access.Grants{{Role: access.Viewer}})}
}

func (s *server) tokensWith(r *http.Request, d views.TokensData, mistake error) (_ *views.Page, err error) {
	d.Fleet, d.Connections, d.Server = s.fleet(), s.grantable(r, access.Viewer, nil), s.URL
	d.Tokens, err = s.Access.Tokens(r.Context(), who(r))
	return s.retype(r, cmp.Or(mistake, err), &d.Form, func() *views.Page { return views.Tokens(d) })
}

func (s *server) submitToken(r *http.Request) (*views.Page, error) {
	f := fieldsOf(r)
	req := TokenRequest{Name: f.text("name"), Grants: f.grants(), ExpiresIn: f.text("expires_in")}
	made, err := NewToken{}, f.err
	if err == nil {
		made, err = s.addToken(r, req)
	}
	if err != nil {
		return s.tokensWith(r, views.TokensData{Form: views.Form{Values: f.Values}}, err)
	}
	return s.tokensWith(r, views.TokensData{Form: blankToken(), Made: made.Name, Secret: made.Secret}, nil)
}

func (s *server) submitRevoke(r *http.Request) (string, error) {
	_, err := s.revokeToken(r)
	return views.TokensURL, err
}
