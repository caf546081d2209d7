// api/resource/wire.h: the JSON of the two routes that Keelson adds to the Kubernetes API, for both
// ends. A failure is a Status with its usual HTTP code.
//
//   POST /keelson/v1/commit   takes encode(Commit); 200 with encode(vector<Written>)
//   GET  /keelson/v1/kinds    200 with encode(vector<KindInfo>)
//
// Gets, lists and watches use the Kubernetes routes: see url_path(). For WatchOptions::after = 0,
// send `sendInitialEvents=true&resourceVersionMatch=NotOlderThan`; always
// `allowWatchBookmarks=true`. With `keelsonBatches=true`, an empty line follows each batch of whole
// commits, and a bookmark comes within a second of any commit.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/resource/client.h"

namespace keelson::resource::wire {

inline constexpr std::string_view commit_path = "/keelson/v1/commit";
inline constexpr std::string_view kinds_path = "/keelson/v1/kinds";

// "/apis/G/V/namespaces/N/PLURAL/NAME/status", escaped. Empty parts are left out. On these routes
// too, the namespace is ignored if the kind is cluster-scoped.
[[nodiscard]] std::string url_path(const Ref& ref, Subresource part = Subresource::none);

[[nodiscard]] std::string_view name_of(Subresource part);
[[nodiscard]] std::string_view name_of(EventType type);
[[nodiscard]] std::optional<Subresource> parse_subresource(std::string_view name);
[[nodiscard]] std::optional<Propagation> parse_propagation(std::string_view name);
[[nodiscard]] std::optional<UnknownFields> parse_field_validation(std::string_view name);

[[nodiscard]] Json encode(Commit commit);
[[nodiscard]] Json encode(std::vector<Written> results);
[[nodiscard]] Json encode(const std::vector<KindInfo>& kinds);

[[nodiscard]] Reply<Commit> decode_commit(Json json);
[[nodiscard]] Reply<std::vector<Written>> decode_results(Json json);
[[nodiscard]] Reply<std::vector<KindInfo>> decode_kinds(const Json& json);
// The body of a list, and one line of a watch. An ERROR event is a failure.
[[nodiscard]] Reply<List> decode_list(Json json);
[[nodiscard]] Reply<Event> decode_event(Json json);

}  // namespace keelson::resource::wire
