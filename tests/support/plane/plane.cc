#include "tests/support/plane/plane.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "api/client/remote_client.h"
#include "api/kubeconfig/kubeconfig.h"
#include "tests/support/check.h"
#include "tests/support/peers.h"

namespace keelson::test {

Plane::Plane(std::vector<std::string> flags) : flags_(std::move(flags)) { start(); }

Plane::~Plane() {
  try {
    if (!child_->running()) start();
    delete_processes();
    EXPECT_EQ(stop(), 0) << child_->err();
  } catch (const std::exception& problem) {
    ADD_FAILURE() << "cannot stop the control plane and its processes: " << problem.what();
  }
}

void Plane::start(std::map<std::string, std::string> environment) {
  Command command = keelson({"serve", "--listen", fmt::format("127.0.0.1:{}", port_)});
  command.words.insert(command.words.end(), flags_.begin(), flags_.end());
  command.environment = std::move(environment);
  child_ = std::make_unique<Child>(command);
  if (!child_->prints("ready: "))
    throw std::runtime_error("keelson serve failed: " + child_->err());
}

std::string Plane::url() const { return fmt::format("https://127.0.0.1:{}", port_); }

std::string Plane::token() const { return must(kubeconfig::read(kubeconfig())).token; }

Command Plane::keelson(std::vector<std::string> words, std::string input) const {
  words.insert(std::ranges::find(words, "--"), {"--data-dir", data_dir()});
  words.insert(words.begin(), keelson_binary());
  return {.words = std::move(words), .input = std::move(input)};
}

Command Plane::kubectl(const std::vector<std::string>& words, std::string input) const {
  Command command = test::kubectl(kubeconfig(), words);
  command.input = std::move(input);
  return command;
}

void Plane::apply(std::string manifests) const {
  run_ok(keelson({"apply", "-f", "-"}, std::move(manifests)));
}

std::shared_ptr<client::Connection> Plane::connection() const {
  return must(client::Connection::open({.kubeconfig = kubeconfig()}));
}

std::unique_ptr<resource::Client> Plane::client() const {
  return client::make_client(connection());
}

std::unique_ptr<net::HttpClient> Plane::http(const std::string& bearer) const {
  net::HttpClientOptions options{.tls = {.ca_pem = read_file(ca_file())}};
  if (!bearer.empty()) options.headers.add("authorization", "Bearer " + bearer);
  return must(net::HttpClient::create(must(net::Endpoint::parse(url())), options));
}

void Plane::delete_processes() {
  run_ok(keelson({"delete", "processsets", "--all", "--all-namespaces"}));
  run_ok(keelson({"delete", "processes", "--all", "--all-namespaces"}));
}

}  // namespace keelson::test
