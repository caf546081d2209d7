#include "api/rest/parameters.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace keelson::rest {

using resource::Shape;

bool Query::has(std::string_view name) const {
  return std::ranges::any_of(parameters_, [&](const auto& entry) { return entry.first == name; });
}

std::string_view Query::text(std::string_view name) const {
  for (const auto& [key, value] : parameters_) {
    if (key == name) return value;
  }
  return {};
}

std::vector<std::string> Query::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : parameters_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

bool Query::flag(std::string_view name) const {
  if (!has(name)) return false;
  const std::string value = absl::AsciiStrToLower(std::string(text(name)));
  return value != "0" && value != "false";
}

resource::Reply<std::int64_t> Query::count(std::string_view name) const {
  const std::string digits(text(name));
  std::int64_t number = 0;
  if (digits.empty() || absl::SimpleAtoi(digits, &number)) return std::max<std::int64_t>(number, 0);
  return resource::refuse(resource::Reason::bad_request,
                          fmt::format(R"({} must be an integer, not "{}")", name, digits));
}

resource::Reply<Revision> Query::resource_version() const {
  const std::string_view digits = text("resourceVersion");
  if (const auto version = resource::parse_version(digits)) return *version;
  return resource::refuse(resource::Reason::bad_request,
                          fmt::format(R"(invalid resourceVersion: "{}" is not a number)", digits));
}

bool is_about_objects(std::span<const std::string> segments) {
  return (segments.size() > 2 && segments[0] == "api") ||
         (segments.size() > 3 && segments[0] == "apis");
}

std::optional<ObjectPath> parse_api_path(std::span<std::string> segments) {
  if (!is_about_objects(segments)) return std::nullopt;
  const std::size_t version_at = segments[0] == "api" ? 1 : 2;
  std::string group = version_at == 1 ? "" : segments[1];
  std::string version = segments[version_at];
  segments = segments.subspan(version_at + 1);
  ObjectPath path;
  if (segments.size() > 1 && segments[0] == "watch") {
    path.watch = true;
    segments = segments.subspan(1);
  }
  const bool below_namespace_object = group.empty() && segments.size() == 3 &&
                                      (segments[2] == "status" || segments[2] == "finalize");
  if (segments.size() > 2 && segments[0] == "namespaces" && !below_namespace_object) {
    path.ref.ns = std::move(segments[1]);
    segments = segments.subspan(2);
  }
  if (segments.empty() || segments.size() > 3) return std::nullopt;
  path.ref.type = {std::move(group), std::move(version), std::move(segments[0])};
  if (segments.size() > 1) path.ref.name = std::move(segments[1]);
  if (segments.size() > 2) path.subresource = std::move(segments[2]);
  return path;
}

Shape accepted_shape(const net::Request& request, const Query& query) {
  for (const std::string_view offer : request.headers.items("accept")) {
    if (offer == "application/json" || offer == "*/*") break;
    std::string compact(offer);
    std::erase(compact, ' ');
    const std::vector<std::string> parts = absl::StrSplit(compact, ';');
    const auto has = [&](std::string_view part) { return std::ranges::count(parts, part) > 0; };
    if (parts[0] != "application/json" || !has("g=meta.k8s.io") || !has("v=v1")) continue;
    if (has("as=PartialObjectMetadata") || has("as=PartialObjectMetadataList")) {
      return Shape::metadata;
    }
    if (!has("as=Table")) continue;
    const std::string_view included = query.text("includeObject");
    if (included == "Object") return Shape::row_with_object;
    return included == "None" ? Shape::bare_row : Shape::row_with_metadata;
  }
  return Shape::object;
}

std::string media_type_of(const net::Request& request) {
  const std::string_view header = request.headers.get("content-type");
  return absl::AsciiStrToLower(std::string(header.substr(0, header.find_first_of("; "))));
}

tl::unexpected<resource::Status> invalid_parameter(std::string_view options, Cause cause) {
  return resource::invalid("meta.k8s.io", options, "", {std::move(cause)});
}

}  // namespace keelson::rest
