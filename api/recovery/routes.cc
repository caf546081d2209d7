#include "api/recovery/routes.h"

#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <tuple>

#include "api/recovery/last_backup.h"
#include "api/recovery/lines.h"
#include "api/recovery/recovery.h"
#include "store/backup/snapshot.h"

namespace keelson::recovery {
namespace {

void break_off(net::Pipe& pipe) {
  pipe.fail();
  pipe.abandon();
}

Result<> write_to(net::Pipe& pipe, std::string_view bytes) {
  if (pipe.write(bytes)) return {};
  return fail(Code::cancelled, "the client has gone");
}

}  // namespace

Routes::~Routes() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (const auto& open : pipes_) {
      if (const auto pipe = open.lock()) break_off(*pipe);
    }
  }
  workers_.stop();
}

void Routes::handle(const net::ExchangePtr& exchange) {
  if (!workers_.submit([this, exchange] { route(exchange); })) {
    exchange->respond(net::text_response(503, "too many recovery requests; try again\n"));
  }
}

void Routes::add_last_backup(nlohmann::json& status) const {
  const auto backup = last_backup(answers_.files, answers_.directory);
  if (!backup) return;
  const auto age =
      std::chrono::duration_cast<std::chrono::seconds>(answers_.clock->now() - backup->time);
  status["lastBackup"] = {{"time", format_time(backup->time)},
                          {"ageSeconds", age.count()},
                          {"revision", backup->revision.value}};
}

template <typename Request, typename Answer>
void Routes::send_lines(const net::ExchangePtr& exchange, const Result<Request>& request,
                        const Answer& answer) {
  if (!request) return exchange->respond(net::text_response(400, request.error().message + "\n"));
  const auto pipe = open_pipe(exchange, net::make_response(200, "application/x-ndjson", ""));
  const LineSink sink = [&](const Line& line) { return write_to(*pipe, to_text(line) + "\n"); };
  if (const Result<> answered = answer(*request, sink); !answered) {
    std::ignore = sink({{"type", "error"}, {"message", answered.error().message}});
  }
  pipe->finish();
}

void Routes::route(const net::ExchangePtr& exchange) {
  const net::Request& request = exchange->request();
  const std::string_view path = request.path();
  const std::string_view name = path.substr(std::min(path.size(), recovery_routes.size()));
  if (exchange->closed()) return;
  if (name != "snapshot" && name != "backed-up" && name != "history" && name != "rewind") {
    return exchange->respond(net::text_response(404, "there is no such recovery route\n"));
  }
  const std::string_view method = name == "rewind" || name == "backed-up" ? "POST" : "GET";
  if (request.method != method) {
    return exchange->respond(net::text_response(405, fmt::format("use {} here\n", method)));
  }
  if (name == "backed-up") return exchange->respond(note(request));
  if (name == "snapshot") return send_snapshot(exchange);
  if (name == "history") return send_lines(exchange, parse_history(request), answers_.history);
  send_lines(exchange, parse_rewind(request), answers_.rewind);
}

net::Response Routes::note(const net::Request& request) {
  Revision revision;
  if (!absl::SimpleAtoi(request.query("revision").value_or(""), &revision.value)) {
    return net::text_response(400, "give the backup's revision\n");
  }
  const std::lock_guard lock(noting_);
  const Result<> noted =
      note_backup(answers_.files, answers_.directory, {answers_.clock->now(), revision});
  return noted ? net::text_response(200, "") : net::text_response(500, noted.error().message);
}

std::shared_ptr<net::Pipe> Routes::open_pipe(const net::ExchangePtr& exchange, net::Response head) {
  auto pipe = net::respond_piped(exchange, std::move(head));
  const std::lock_guard lock(mutex_);
  if (stopping_) break_off(*pipe);
  std::erase_if(pipes_, [](const auto& open) { return open.expired(); });
  pipes_.push_back(pipe);
  return pipe;
}

void Routes::send_snapshot(const net::ExchangePtr& exchange) {
  std::shared_ptr<net::Pipe> pipe;
  const auto sent = answers_.image().and_then([&](const std::unique_ptr<Image>& image) {
    return write_snapshot(*image, [&](std::string_view piece, uint64_t remaining) {
      if (!pipe) {
        net::Response head = net::make_response(200, "application/octet-stream", "");
        head.headers.add("keelson-revision", std::to_string(image->info().revision.value));
        head.headers.add("keelson-keys", std::to_string(image->info().keys));
        head.headers.add("keelson-bytes", std::to_string(piece.size() + remaining));
        pipe = open_pipe(exchange, std::move(head));
      }
      return write_to(*pipe, piece);
    });
  });
  if (sent) return pipe->finish();
  spdlog::warn("a backup was broken off: {}", sent.error().message);
  if (pipe) return pipe->fail();
  exchange->respond(net::text_response(500, sent.error().message + "\n"));
}

}  // namespace keelson::recovery
