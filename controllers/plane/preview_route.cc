#include "controllers/plane/preview_route.h"

#include "api/rest/api.h"
#include "api/yaml/yaml.h"

namespace keelson {
namespace {

Result<controllers::Preview> preview_of(controllers::Runtime& runtime,
                                        const std::vector<PreviewPart>& parts,
                                        const std::string& body) {
  KEELSON_LET(json, yaml::parse_one(body));
  KEELSON_LET(proposal, controllers::decode_fields<controllers::Proposal>(json));
  KEELSON_LET(preview, runtime.preview(proposal));
  for (const PreviewPart& part : parts) KEELSON_TRY(part(proposal, preview));
  return std::move(preview);
}

void refuse_preview(net::Exchange& exchange, resource::Reason reason, std::string message) {
  exchange.respond(rest::status_response({reason, std::move(message)}));
}

}  // namespace

void PreviewRoute::handle(const net::ExchangePtr& exchange) {
  using resource::Reason;
  if (exchange->request().method != "POST") {
    return refuse_preview(*exchange, Reason::method_not_allowed, "a plan is asked for with POST");
  }
  net::read_body(exchange, max_body_bytes, [this, exchange](Result<std::string> body) {
    if (!body) return refuse_preview(*exchange, Reason::too_large, body.error().message);
    const bool accepted = workers_.submit([this, exchange, text = std::move(*body)] {
      if (exchange->closed()) return;
      const auto preview = preview_of(runtime_, parts_, text);
      exchange->respond(preview ? rest::json_response(200, controllers::encode_fields(*preview))
                                : rest::status_response(preview.error()));
    });
    if (accepted) return;
    refuse_preview(*exchange, Reason::too_many_requests, "too many plans at once; try again");
  });
}

}  // namespace keelson
