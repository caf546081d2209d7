// Posts each input to the gateway of a running service. An input is a route, a newline and a body.
// Whatever it is, the answer must be JSON, and the service must go on.
#include <google/protobuf/stubs/logging.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

struct Target {
  Target() { spdlog::set_level(spdlog::level::off); }

  google::protobuf::LogSilencer silencer;
  Served server;
  std::unique_ptr<net::HttpClient> http =
      must(net::HttpClient::create(must(net::Endpoint::parse(server.url()))));
};

void post_input(std::string_view input) {
  static Target target;
  // Watches and locks may rightly never answer.
  constexpr std::chrono::milliseconds patience{100};
  const size_t newline = std::min(input.find('\n'), input.size());
  std::string path = "/v3/";
  for (const char byte : input.substr(0, std::min<size_t>(newline, 64))) {
    path += byte == '/' ? "/" : net::percent_encode({&byte, 1});
  }
  const auto reply =
      target.http->open({"POST", path, {}, std::string(input.substr(newline)), patience});
  const auto line = reply.and_then([&](const auto& stream) { return stream->read_line(patience); });
  invariant(line || line.error().code == Code::timeout, "the server stays connected");
  invariant(!line || !*line || nlohmann::json::accept(**line), "every answer is JSON");
}

}  // namespace
}  // namespace keelson::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keelson::test::post_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
