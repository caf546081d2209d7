#include "controllers/reach/answerer.h"

#include <functional>
#include <thread>
#include <tuple>

#include "api/client/connection.h"
#include "api/resource/wire.h"
#include "controllers/process/kind.h"
#include "controllers/process/wire.h"
#include "controllers/reach/conversation.h"

namespace keelson::reach {
namespace {

// Runs `work` until it returns, and stops it early if the caller hangs up.
void while_caller_waits(net::WebSocket& caller,
                        const std::function<void(const std::stop_token&)>& work) {
  std::stop_source hung_up;
  const std::jthread listener([&] {
    while (caller.receive()) {
    }
    hung_up.request_stop();
  });
  work(hung_up.get_token());
}

Place place_asked(const Ask::Process& process) {
  return {{process.ns, process.name}, process.uid, {}};
}

Answer run_asked(Reach& local, const Ask& ask, const std::stop_token& stop) {
  Command command{.timeout = std::chrono::milliseconds(ask.timeout_ms), .stop = stop};
  command.words.reserve(ask.words.size());
  for (const controllers::Bytes& word : ask.words) command.words.push_back(word.value);
  Result<Outcome> outcome = local.run(place_asked(ask.processes.front()), command);
  if (!outcome) return Answer::failed(outcome.error());
  return {.exit_code = outcome->exit_code,
          .output = {std::move(outcome->output)},
          .errors = {std::move(outcome->errors)},
          .truncated = outcome->truncated};
}

Answer cpu_asked(Reach& local, const Ask& ask) {
  std::vector<Place> places;
  places.reserve(ask.processes.size());
  for (const Ask::Process& process : ask.processes) places.push_back(place_asked(process));
  Answer answer;
  answer.samples.reserve(places.size());
  for (const Result<CpuSample>& sample : local.cpu(places)) {
    answer.samples.push_back(
        sample ? Answer::Sample{{}, sample->run, sample->used.count(), sample->at.count()}
               : Answer::Sample{sample.error().message, {}, 0, 0});
  }
  return answer;
}

net::ClientRequest request_asked(const Ask& ask, std::string_view route) {
  const Ask::Process& asked = ask.processes.front();
  const std::string path =
      resource::wire::url_path({controllers::type_of<process::Process>(), asked.ns, asked.name});
  return {.target = fmt::format("{}/{}?uid={}&{}", path, route, net::percent_encode(asked.uid),
                                ask.query),
          .headers = {{caller_header, ask.caller}}};
}

// False if the log was broken off.
bool send_log(net::HttpClient& routes, const Ask& ask, net::WebSocket& caller,
              const std::stop_token& stop) {
  net::ClientRequest request = request_asked(ask, "log");
  request.stop = stop;
  const auto opened = routes.open(request);
  if (!opened) return say(caller, Answer::failed(opened.error()));
  net::ReplyStream& log = **opened;
  if (net::Response head = log.head(); head.status != 200) {
    head.body = log.read_all().value_or("");
    return say(caller, Answer::failed(client::failure_of(head)));
  }
  bool open =
      say(caller,
          Answer{.log_offset = std::string(log.head().headers.get(process::log_offset_header))});
  while (open) {
    const auto bytes = log.read();
    if (bytes && !*bytes) return caller.send({});
    open = bytes && ((*bytes)->empty() || caller.send(**bytes));
  }
  return false;
}

void hold_exec(net::HttpClient& routes, const Ask& ask, net::WebSocket& caller) {
  const auto upgrade = routes.open_websocket(request_asked(ask, "exec"), process::exec_protocol);
  if (!upgrade || !upgrade->socket) {
    const Error refusal = upgrade ? Error(client::failure_of(upgrade->response)) : upgrade.error();
    return while_caller_waits(caller, [&](const std::stop_token&) {
      std::ignore = say(caller, Answer::failed(refusal));
    });
  }
  net::WebSocket& command = *upgrade->socket;
  bool open = say(caller, Answer{});
  const std::jthread input([&] {
    pass_all(caller, command);
    command.close();
  });
  while (open) {
    const auto message = command.receive();
    open = caller.send(message.value_or("")) && message;
  }
  command.close();
}

}  // namespace

void Answerer::answer(net::WebSocket& caller) const {
  const std::optional<Ask> ask = hear_ask(caller);
  if (!ask || ask->processes.empty()) return;
  if (ask->verb == Ask::Verb::exec) return hold_exec(*routes_, *ask, caller);
  while_caller_waits(caller, [&](const std::stop_token& stop) {
    const bool whole = ask->verb == Ask::Verb::log   ? send_log(*routes_, *ask, caller, stop)
                       : ask->verb == Ask::Verb::cpu ? say(caller, cpu_asked(*local_, *ask))
                                                     : say(caller, run_asked(*local_, *ask, stop));
    if (!whole) caller.close();
  });
}

}  // namespace keelson::reach
