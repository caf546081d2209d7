// Gets and lists.
#include "api/resource/codec.h"
#include "api/resource/scale.h"
#include "api/rest/call.h"
#include "api/rest/pump.h"

namespace keelson::rest {
namespace {

// Room for what serving adds to one stored object.
constexpr std::size_t served_extra_bytes = 32;

// Writes a list as it is read, so that one of any length takes a few megabytes.
class ListWriter final : public Pump {
 public:
  ListWriter(const Service& service, const Call& call, resource::Scan scan)
      : Pump(call.exchange, service.workers),
        kind_(call.served.kind),
        renderer_{*kind_, accepted_shape(call.request(), call.query), service.engine.now()},
        scan_(std::move(scan)) {}

  Reply<> write_first_part(std::string& out) {
    renderer_.list_start(out);
    return write_part(out);
  }

  [[nodiscard]] bool done() const { return scan_.done(); }

 private:
  Reply<> write_part(std::string& out) {
    KEELSON_LET(entries, scan_.next());
    std::size_t bytes = out.size();
    for (const Entry& entry : entries) bytes += entry.value.size() + served_extra_bytes;
    out.reserve(bytes);
    for (const Entry& entry : entries) {
      if (std::exchange(has_items_, true)) out += ',';
      KEELSON_TRY(renderer_.item(entry.value, entry.mod_revision, out));
    }
    if (done()) resource::Renderer::list_end(scan_.meta(), out);
    return {};
  }

  net::Pull produce(std::string& out) override {
    if (!write_part(out)) return net::Pull::failed;
    return done() ? net::Pull::done : net::Pull::more;
  }

  resource::KindPtr kind_;
  resource::Renderer renderer_;
  resource::Scan scan_;
  bool has_items_ = false;
};

}  // namespace

Reply<resource::ListOptions> list_options(const Query& query) {
  KEELSON_LET(limit, query.count("limit"));
  KEELSON_LET(version, query.resource_version());
  const std::string_view match = query.text("resourceVersionMatch");
  const std::string_view token = query.text("continue");
  const auto forbid = [](const char* field, std::string_view why) {
    return invalid_parameter("ListOptions", schema::forbidden(field, why));
  };
  if (query.has("sendInitialEvents")) {
    return forbid("sendInitialEvents", "sendInitialEvents is forbidden for list");
  }
  if (!match.empty()) {
    if (match != "Exact" && match != "NotOlderThan") {
      return invalid_parameter("ListOptions", schema::unsupported("resourceVersionMatch", match,
                                                                  {"Exact", "NotOlderThan", ""}));
    }
    if (query.text("resourceVersion").empty() || !token.empty()) {
      return forbid("resourceVersionMatch", "it needs a resourceVersion, and no continue token");
    }
    if (match == "Exact" && !version) {
      return forbid("resourceVersionMatch", R"("Exact" is forbidden for resourceVersion "0")");
    }
  }
  return resource::ListOptions{.limit = static_cast<std::size_t>(limit),
                               .continue_token = std::string(token),
                               .version = version,
                               .exact = match == "Exact" || (match.empty() && limit > 0)};
}

Reply<> answer_get(const Service& service, const Call& call) {
  KEELSON_LET(version, call.query.resource_version());
  if (version) KEELSON_TRY(service.engine.check_version(version));
  const resource::Kind& kind = call.kind();
  KEELSON_LET(entry, service.engine.get(call.caller, kind, call.ref, call.part));
  std::string text;
  if (call.part == resource::Subresource::scale) {
    KEELSON_LET(object, resource::decode_stored(kind, entry.value, entry.mod_revision));
    text = resource::to_text(resource::scale_of(kind, object));
  } else {
    text.reserve(entry.value.size() + served_extra_bytes);
    const resource::Renderer renderer{kind, accepted_shape(call.request(), call.query),
                                      service.engine.now()};
    KEELSON_TRY(renderer.single(entry.value, entry.mod_revision, text));
  }
  call.exchange->respond(reply_to_read(kind, std::move(text)));
  return {};
}

Reply<> answer_list(const Service& service, const Call& call) {
  KEELSON_LET(options, list_options(call.query));
  KEELSON_LET(scan, service.engine.list(call.caller, call.served.kind, call.selection(), options));
  auto writer = std::make_shared<ListWriter>(service, call, std::move(scan));
  std::string text;
  KEELSON_TRY(writer->write_first_part(text));
  net::Response response = reply_to_read(call.kind(), std::move(text));
  if (writer->done()) {
    call.exchange->respond(std::move(response));
  } else {
    call.exchange->respond(std::move(response), std::move(writer));
  }
  return {};
}

}  // namespace keelson::rest
