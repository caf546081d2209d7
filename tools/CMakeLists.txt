keelson_subfolders()

# keelson::drill, for running drills against an embedder's own controllers.
keelson_export(drill keelson_tools_drill_command keelson::controllers)
