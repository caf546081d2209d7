#include "controllers/node/messages.h"

#include "api/client/connection.h"

namespace keelson::node {

void Hold::fields(Fields& field) {
  field("ns", ns);
  field("name", name);
  field("fenced", fenced);
  field("claiming", claiming);
}

void Facts::fields(Fields& field) {
  field("address", address);
  field("capacity", capacity);
  field("labels", labels);
}

void Report::fields(Fields& field) {
  field("facts", facts);
  field("holds", holds);
  field("highestToken", highest_token);
}

void Message::fields(Fields& field) {
  field("node", node);
  field("machine", machine);
  field("boot", boot);
  field("stamp", stamp);
  field("report", report);
  field("claim", claim);
  field("version", version);
  field("release", release);
}

void Answer::fields(Fields& field) {
  field("refusal", refusal);
  field("why", why);
  field("token", token);
  field("renewMs", renew_ms);
  field("leaseMs", lease_ms);
  field("graceMs", grace_ms);
  field("fences", fences);
  field("unwanted", unwanted);
}

Link make_link(std::shared_ptr<client::Connection> connection) {
  return [connection = std::move(connection)](const Message& message,
                                              std::chrono::milliseconds timeout,
                                              const std::stop_token& stop) -> Result<Answer> {
    const auto reply = connection->call({.method = "POST",
                                         .target = lease_path,
                                         .headers = {{"content-type", "application/json"}},
                                         .body = controllers::encode_fields(message).dump(),
                                         .timeout = timeout,
                                         .stop = stop});
    if (!reply) return fail(reply.error());
    return controllers::decode_fields<Answer>(*reply);
  };
}

}  // namespace keelson::node
