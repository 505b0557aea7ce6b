package web

import (
	"net/http"
	"slices"

	"sluice/bridge/access"
	"sluice/bridge/config"
	"sluice/bridge/setup"
	"sluice/views"
)

const (
	// maxSpec bounds a connection or a bridge, which may hold certificates or a schema.
	maxSpec = 1 << 20
	// maxUpload bounds a config file, with room for its escapes.
	maxUpload = 8 * config.MaxFileBytes
)

func (s *server) setupRoutes() []route {
	return slices.Concat(s.connectionRoutes(), s.definitionRoutes(), s.familyRoutes(), s.configRoutes())
}

// A connection's settings decide what this machine dials, and with whose credentials, so
// only an admin of all connections may change or test them.
func (s *server) connectionRoutes() []route {
	const admin, page, one = access.Admin, views.ConnectionsURL, "/connections/{connection}"
	changing := []route{
		s.view(page+"/new", admin, s.connectionPage), s.view(page+"/{connection}", admin, s.connectionPage),
		plain(http.MethodPost, page+"/new", admin, s.submit(s.saveConnectionForm)).named("connections/create"),
		plain(http.MethodPost, page+"/{connection}", admin, s.submit(s.saveConnectionForm)).named("connections/update"),
		plain(http.MethodPost, page+"/new/test", admin, s.page(s.testConnectionForm)).named("connections/test"),
		plain(http.MethodPost, page+"/{connection}/test", admin, s.page(s.testConnectionForm)),
		s.view(page+"/{connection}/versions", admin, s.versionsPage),
		s.view(page+"/{connection}/delete", admin, s.deletionPage), s.post(page+"/{connection}/delete", admin, s.deleteFromForm),

		call(s, http.MethodPost, "/connections", admin, "Add a connection.", s.apiSave(setup.Connection)).takes(config.ConnectionSpec{}).query("dry_run").named("connections/create"),
		call(s, http.MethodPost, "/connections/new/test", admin, "Test a connection that is not saved.", s.apiTest).takes(config.ConnectionSpec{}).named("connections/test"),
		call(s, http.MethodPut, one, admin, "Replace a version of a connection. A secret that is (hidden) is kept.", s.apiSave(setup.Connection)).takes(config.ConnectionSpec{}).query("version", "dry_run"),
		call(s, http.MethodDelete, one, admin, "Remove a connection that nothing uses.", s.apiDelete).query("version", "dry_run"),
		call(s, http.MethodPost, one+"/test", admin, "Test a connection, or with a body and a version an edit of it.", s.apiTest).takes(config.ConnectionSpec{}).query("version"),
		call(s, http.MethodGet, one+"/versions", admin, "List a connection's versions, newest first.", s.apiVersions).query("after", "limit"),
		call(s, http.MethodPost, one+"/restore", admin, "Go back to an earlier version of a connection.", s.apiRestore).query("version", "to", "dry_run"),
	}
	for i := range changing {
		changing[i] = changing[i].everywhere().upTo(maxSpec)
	}
	return append(changing,
		plain(http.MethodGet, "/settings", access.Viewer, s.submit(func(*http.Request) (string, error) { return page, nil })),
		s.view(page, access.Viewer, s.connectionsPage), s.live(page, access.Viewer, s.connectionsPage),
		call(s, http.MethodGet, "/connections", access.Viewer, "List the connections.", s.apiDefinitions(setup.Connection)).query("after", "limit"),
		call(s, http.MethodGet, one, access.Viewer, "Show a connection.", s.apiDefinition),
	)
}

func (s *server) definitionRoutes() []route {
	const admin, fresh, one = access.Admin, views.NewBridgeURL, "/bridges/{name}"
	all := []route{
		s.view(views.DefinitionsURL, access.Viewer, s.definitionsPage),
		s.view(fresh, admin, s.bridgeFormPage), s.view(one+"/edit", admin, s.bridgeFormPage),
		plain(http.MethodGet, fresh+"/ends", admin, s.suggestEnds),
		s.post(fresh, admin, s.saveBridgeForm).named("bridges/create"), s.post(one+"/edit", admin, s.saveBridgeForm).named("bridges/update"),
		plain(http.MethodPost, fresh+"/preview", admin, s.page(s.previewBridgeForm)).quiet(),
		plain(http.MethodPost, one+"/preview", admin, s.page(s.previewBridgeForm)).quiet(),
		s.view(one+"/versions", admin, s.versionsPage),
		s.view(one+"/delete", admin, s.deletionPage), s.post(one+"/delete", admin, s.deleteFromForm),

		call(s, http.MethodGet, "/bridge-definitions", access.Viewer, "List the definitions of bridges and patterns, deleted ones included.", s.apiDefinitions(setup.Bridge)).query("after", "limit"),
		call(s, http.MethodGet, one+"/definition", access.Viewer, "Show the definition of a bridge or a pattern.", s.apiDefinition),
		call(s, http.MethodPost, "/bridges", admin, "Make a bridge or a pattern, and start it.", s.apiSave(setup.Bridge)).takes(config.Spec{}).query("dry_run").named("bridges/create"),
		call(s, http.MethodPut, one, admin, "Replace a version of a bridge.", s.apiSave(setup.Bridge)).takes(config.Spec{}).query("version", "dry_run"),
		call(s, http.MethodDelete, one, admin, "Delete a bridge. Its checkpoint and dead letters are kept.", s.apiDelete).query("version", "dry_run"),
		call(s, http.MethodPost, fresh+"/preview", admin, "Say what a new bridge would do and need.", s.apiPreviewBridge).takes(config.Spec{}).query("sample").quiet(),
		call(s, http.MethodPost, one+"/preview", admin, "Say what an edited bridge would do and need.", s.apiPreviewBridge).takes(config.Spec{}).query("version", "sample").quiet(),
		call(s, http.MethodGet, one+"/versions", admin, "List a bridge's versions, newest first.", s.apiVersions).query("after", "limit"),
		call(s, http.MethodPost, one+"/restore", admin, "Go back to an earlier version of a bridge, or undo its deletion.", s.apiRestore).query("version", "to", "dry_run"),
	}
	for i := range all {
		all[i] = all[i].upTo(maxSpec)
	}
	return all
}

func (s *server) familyRoutes() []route {
	const one = "/families/{family}"
	all := []route{
		s.view(one, access.Viewer, s.familyPage), s.live(one, access.Viewer, s.familyPage),
		call(s, http.MethodGet, one, access.Viewer, "Show the bridges of a pattern.", s.apiFamily),
	}
	for _, act := range s.familyActions() {
		all = append(all, s.post(one+"/"+act.verb, access.Operator, s.familyForm(act)),
			call(s, http.MethodPost, one+"/"+act.verb, access.Operator, act.summary, s.apiFamilyAction(act)))
	}
	return all
}

func (s *server) configRoutes() []route {
	const admin, page, yaml = access.Admin, views.ConfigURL, "application/yaml"
	all := []route{
		s.view(page, admin, s.configPage),
		plain(http.MethodGet, page+"/export", admin, s.exportConfig).audit(),
		plain(http.MethodPost, page+"/preview", admin, s.page(s.previewImport)).quiet(),
		s.post(page+"/import", admin, s.importFromForm),
		rawCall(http.MethodGet, "/config", admin, "Export all that is in effect as a config file, with a variable for each secret.", s.exportConfig).gives(yaml).audit().named("config/export"),
		call(s, http.MethodPost, "/config", admin, "Import the connections, bridges and alerts of a config file.", s.apiImportYAML).reads(yaml).query("dry_run", "stamp").named("config/import"),
		call(s, http.MethodPost, "/config/import", admin, "Import a config file, with the values of its variables.", s.apiImportJSON).takes(ConfigUpload{}).query("dry_run", "stamp"),
	}
	for i := range all {
		all[i] = all[i].everywhere().upTo(maxUpload)
	}
	return append(all, rawCall(http.MethodGet, "/config/schema", access.Viewer, "The JSON Schema of the config file.", configSchema).gives("application/schema+json"))
}
