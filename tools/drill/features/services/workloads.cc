#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <thread>

#include "api/net/server.h"
#include "controllers/shim/posix.h"
#include "tools/drill/features/services/services.h"

namespace keelson::drill {
namespace {

constexpr std::chrono::milliseconds burn_round(100);

std::string own_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void burn_in_child(int64_t millicores) {
  const pid_t child = ::fork();
  if (child == 0) {
    const int64_t ticks = millicores * burn_round.count() * CLOCKS_PER_SEC / 1'000'000;
    while (std::clock() < ticks) continue;
    ::_exit(0);
  }
  if (child > 0) ::waitpid(child, nullptr, 0);
}

}  // namespace

Result<int> run_web(const Words& words) {
  const auto port = shim::parse_integer(own_variable("KEELSON_PORT_HTTP"));
  const auto delay = words.size() == 2 ? shim::parse_integer(words[1]) : std::nullopt;
  if (!port || !delay) {
    return fail(Code::invalid_argument,
                "run: web VERSION MILLISECONDS, as a Process with a port named http");
  }
  const std::string answer = fmt::format("{} {}", own_variable("KEELSON_NAME"), words[0]);
  net::Loop loop;
  net::Server server(loop);
  const net::Endpoint endpoint{.host = own_variable("KEELSON_NODE_ADDRESS"),
                               .port = static_cast<uint16_t>(*port)};
  KEELSON_TRY(server.listen(endpoint, [&](const net::ExchangePtr& exchange) {
    exchange->after(std::chrono::milliseconds(*delay),
                    [&answer, exchange] { exchange->respond(net::text_response(200, answer)); });
  }));
  for (;;) ::pause();
}

Result<int> run_burn(const Words& words) {
  if (words.size() != 1) return fail(Code::invalid_argument, "run: burn FILE");
  for (;;) {
    const auto next = std::chrono::steady_clock::now() + burn_round;
    const auto millicores = shim::parse_integer(shim::read_path(words[0]).value_or(""));
    if (millicores > 0) burn_in_child(*millicores);
    std::this_thread::sleep_until(next);
  }
}

}  // namespace keelson::drill
