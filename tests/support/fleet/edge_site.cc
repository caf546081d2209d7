#include "tests/support/fleet/edge_site.h"

#include <stdexcept>

#include "api/client/remote_client.h"
#include "tests/support/check.h"

namespace keelson::test::fleet {

EdgeSite::EdgeSite(std::string hubs, const std::string& token) : hubs_(std::move(hubs)) {
  start({"--token-file", write_file(scratch_ / "token", token)});
}

EdgeSite::~EdgeSite() {
  try {
    if (child_->running()) {
      EXPECT_EQ(stop(), 0) << child_->err();
    }
    // As a plain server, it does not put back what is deleted.
    Child plain(keelson({"serve", "--listen", ""}));
    if (!plain.prints("ready: ")) throw std::runtime_error(plain.err());
    run_ok(keelson({"delete", "processsets,processes", "--all", "--all-namespaces"}));
    plain.stop();
  } catch (const std::exception& problem) {
    ADD_FAILURE() << "cannot stop the site and its processes: " << problem.what();
  }
}

void EdgeSite::start(const std::vector<std::string>& flags) {
  Command command = keelson({"edge", "--hub", hubs_});
  command.words.insert(command.words.end(), flags.begin(), flags.end());
  child_ = std::make_unique<Child>(command);
  if (!child_->prints("ready: ")) throw std::runtime_error("keelson edge failed: " + child_->err());
}

Command EdgeSite::keelson(std::vector<std::string> words, std::string input) const {
  words.insert(words.begin(), keelson_binary());
  words.insert(words.end(), {"--data-dir", data_dir()});
  return {.words = std::move(words), .input = std::move(input)};
}

std::unique_ptr<resource::Client> EdgeSite::client() const {
  return client::make_client(must(client::Connection::open({.data_dir = data_dir()})));
}

std::string EdgeSite::standing() const {
  return ready_reason(status_of(*client(), "uplinks", "hub"));
}

resource::Type own_type(const std::string& plural) { return {"keelson.dev", "v1", plural}; }

Json find_object(resource::Client& client, const resource::Ref& ref) {
  return must<std::optional<Json>>(client.find(ref)).value_or(Json());
}

Json status_of(resource::Client& client, const std::string& plural, const std::string& name) {
  return resource::member(find_object(client, {own_type(plural), {}, name}), "status");
}

std::string ready_reason(const Json& status) {
  for (const Json& condition : resource::member(status, "conditions")) {
    if (condition["type"] == "Ready") return condition["reason"];
  }
  return {};
}

std::string documents(const std::vector<Json>& objects) {
  return Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", objects}}.dump();
}

}  // namespace keelson::test::fleet
