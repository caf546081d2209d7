// api/recovery/client.h: the owner's end of the recovery routes, over a data directory's socket.
#pragma once
#include "api/net/http_client.h"
#include "api/recovery/requests.h"
#include "store/backup/snapshot.h"

namespace keelson::recovery {

struct SnapshotSummary {
  Revision revision;
  int64_t keys = 0;
};

// Callable from any thread. Calls wait for as long as the server's work takes.
class Client {
 public:
  // Sends nothing yet.
  [[nodiscard]] static Result<Client> open(const Path& data_directory);

  // Succeeds only if the whole snapshot arrived.
  [[nodiscard]] Result<SnapshotSummary> snapshot(SnapshotSink sink) const;
  // Tells the server that a snapshot of this revision is safe in its file.
  [[nodiscard]] Result<> note_backup(Revision revision) const;
  [[nodiscard]] Result<> history(const HistoryRequest& request, const LineSink& sink) const;
  [[nodiscard]] Result<> rewind(const RewindRequest& request, const LineSink& sink) const;

 private:
  explicit Client(std::unique_ptr<net::HttpClient> http) : http_(std::move(http)) {}

  Result<std::unique_ptr<net::ReplyStream>> call(std::string method,
                                                 const std::string& route) const;

  std::unique_ptr<net::HttpClient> http_;
};

}  // namespace keelson::recovery
