#include "api/rest/call.h"

#include <absl/strings/str_replace.h>

#include "api/resource/codec.h"

namespace keelson::rest {
namespace {

// Clients and proxies refuse a reply whose head is large.
constexpr std::size_t max_warning_bytes = 256;
constexpr std::size_t max_warnings = 20;

}  // namespace

resource::Selection Call::selection() const {
  resource::Selection selection{ref.ns, std::string(query.text("labelSelector")),
                                std::string(query.text("fieldSelector"))};
  if (!ref.name.empty()) {
    selection.fields += ",metadata.name=" +
                        absl::StrReplaceAll(ref.name, {{"\\", "\\\\"}, {",", "\\,"}, {"=", "\\="}});
  }
  return selection;
}

net::Response reply_with(int code, std::string json, const std::vector<std::string>& warnings) {
  net::Response response = net::make_response(code, "application/json", std::move(json));
  for (std::size_t index = 0; index < std::min(warnings.size(), max_warnings); ++index) {
    response.headers.add(
        "warning", "299 - " + resource::to_text(warnings[index].substr(0, max_warning_bytes)));
  }
  return response;
}

net::Response reply_to_read(const resource::Kind& kind, std::string json) {
  if (kind.deprecation_warning.empty()) return reply_with(200, std::move(json));
  return reply_with(200, std::move(json), {kind.deprecation_warning});
}

net::Response json_response(int code, const Json& body) {
  return reply_with(code, resource::to_text(body) + "\n");
}

net::Response status_response(const resource::Status& status) {
  net::Response response = json_response(status.http_code(), status.to_json());
  if (status.reason == Reason::too_many_requests) response.headers.add("retry-after", "1");
  return response;
}

}  // namespace keelson::rest
