#include "tools/cli/commands.h"

namespace keelson::cli {

Result<int> run_etcd(const std::vector<std::string>& /*arguments*/) {
  return fail(Code::unsupported, "this build has no etcd server");
}

}  // namespace keelson::cli
