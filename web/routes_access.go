package web

import (
	"net/http"

	"sluice/bridge/access"
)

func (s *server) accessRoutes() []route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	const user = "/settings/users/{user}"
	return []route{
		plain(get, "/healthz", access.Anyone, s.healthz).forProbes(),
		plain(get, "/readyz", access.Anyone, s.readyz).forProbes(),
		plain(get, "/assets/{version}/*", access.Anyone, s.asset).anonymously(),
		plain(get, "/sign-in", access.Anyone, s.signInPage),
		plain(post, "/sign-in", access.Anyone, s.submitSignIn),
		plain(get, "/sign-in/oidc", access.Anyone, s.startOIDC),
		plain(get, OIDCCallback, access.Anyone, s.finishOIDC).audit().named("sign-in/oidc"),
		s.view("/welcome", access.Anyone, s.welcomePage),
		plain(post, "/welcome", access.Anyone, s.submitWelcome).named("sign-in/link"),

		call(s, get, "/openapi.json", access.Viewer, "Get this document.", s.openAPI),
		call(s, get, "/whereabouts/{connection}", access.Viewer, "Say which account and region, or brokers, a connection leads to.", s.apiWhereabouts),
		plain(post, "/sign-out", access.Viewer, s.submitSignOut),
		s.view("/settings/account", access.Viewer, s.accountPage),
		plain(post, "/settings/account/password", access.Viewer, s.submitPassword),
		call(s, get, "/me", access.Viewer, "Say who the caller is.", s.apiCaller),
		call(s, post, "/me/password", access.Viewer, "Change the caller's password, and end their sessions.", s.apiPassword).takes(PasswordRequest{}).named("account/password"),

		s.view("/settings/users", access.Admin, s.usersPage),
		plain(post, "/settings/users", access.Admin, s.page(s.submitUser)).named("users/add"),
		s.view(user, access.Admin, s.userPage),
		s.post(user+"/grants", access.Admin, s.submitGrants),
		plain(post, user+"/invite", access.Admin, s.page(s.submitInvite)),
		s.post(user+"/delete", access.Admin, s.submitRemoveUser),
		call(s, get, "/users", access.Admin, "List the users.", s.apiUsers).query("after", "limit"),
		call(s, post, "/users", access.Admin, "Add a local user.", s.apiAddUser).takes(UserRequest{}).named("users/add"),
		call(s, get, "/users/{user}", access.Admin, "Show a user.", s.apiUser),
		call(s, post, "/users/{user}/grants", access.Admin, "Replace a user's roles, and end their sessions.", s.apiSetGrants).takes(GrantsRequest{}),
		call(s, post, "/users/{user}/invite", access.Admin, "Make a one-time link with which a user chooses a password.", s.invite),
		call(s, remove, "/users/{user}", access.Admin, "Remove a user, with their sessions and tokens.", s.removeUser),

		s.view("/settings/tokens", access.Viewer, s.tokensPage),
		plain(post, "/settings/tokens", access.Viewer, s.page(s.submitToken)).named("tokens/add"),
		s.post("/settings/tokens/{id}/revoke", access.Viewer, s.submitRevoke),
		call(s, get, "/tokens", access.Viewer, "List the API tokens that the caller can revoke.", s.apiTokens).query("before", "limit"),
		call(s, post, "/tokens", access.Viewer, "Make an API token, which can do no more than the caller.", s.apiAddToken).takes(TokenRequest{}).named("tokens/add"),
		call(s, remove, "/tokens/{id}", access.Viewer, "Revoke an API token.", s.revokeToken).named("tokens/revoke"),

		s.view("/settings/audit", access.Admin, s.auditPage).everywhere(),
		plain(get, "/settings/audit/export", access.Admin, s.exportAudit).everywhere().audit(),
		call(s, get, "/audit", access.Admin, "Search the audit log.", s.apiAudit).everywhere().query(auditParams...).query("before", "limit"),
		rawCall(get, "/audit/export", access.Admin, "Export the audit log, newest first.", s.exportAudit).everywhere().audit().
			query(auditParams...).query("format").gives(mediaLines, mediaCSV),
	}
}
