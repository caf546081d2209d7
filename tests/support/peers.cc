#include "tests/support/peers.h"

#include "tests/support/check.h"

namespace keelson::test {
namespace {

std::vector<std::string> joined(std::vector<std::string> words,
                                const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

void await_ready(Child& server, const std::vector<std::string>& request) {
  const Command probe{joined({"curl", "-fsS", "--noproxy", "*", "--max-time", "5"}, request)};
  const bool settled = eventually([&] { return !server.running() || run(probe).code == 0; },
                                  std::chrono::minutes(4));
  if (!settled || !server.running()) {
    const std::string log = server.err();
    throw std::runtime_error("the server did not become ready:\n" +
                             log.substr(log.size() - std::min<size_t>(log.size(), 4000)));
  }
}

constexpr const char* kubeconfig_text = R"(apiVersion: v1
kind: Config
clusters:
- name: local
  cluster: {{server: "{}", certificate-authority: "{}"}}
users:
- name: admin
  user: {{token: "{}"}}
contexts:
- name: local
  context: {{cluster: local, user: admin, namespace: default}}
current-context: local
)";

}  // namespace

EtcdServer::EtcdServer(std::vector<std::string> program, const std::filesystem::path& data_dir,
                       const std::vector<std::string>& flags) {
  const std::string peer_url = fmt::format("http://127.0.0.1:{}", free_port());
  words_ = joined(
      std::move(program),
      {"--data-dir=" + data_dir.string(), "--listen-client-urls=" + url(),
       "--advertise-client-urls=" + url(), "--listen-peer-urls=" + peer_url,
       "--initial-advertise-peer-urls=" + peer_url, "--initial-cluster=default=" + peer_url});
  for (const std::string& flag : flags) {
    words_.push_back(flag.starts_with("--listen-client-urls=") ? flag + "," + url() : flag);
  }
  start();
}

void EtcdServer::start(std::map<std::string, std::string> environment) {
  child_.reset();
  child_ = std::make_unique<Child>(Command{words_, std::move(environment)});
  await_ready(*child_, {url() + "/readyz"});
}

std::string EtcdServer::url() const { return fmt::format("http://127.0.0.1:{}", port_); }

Command EtcdServer::etcdctl(const std::vector<std::string>& words) const {
  return {joined(
      {peer("etcdctl"), "--endpoints=" + url(), "--dial-timeout=30s", "--command-timeout=60s"},
      words)};
}

KubeApiserver::KubeApiserver(const std::string& etcd_url, const std::vector<std::string>& flags) {
  const std::string key = state_ / "tls.key";
  const std::string signing_key = state_ / "sa.key";
  run_ok({{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes", "-days", "30", "-subj", "/CN=localhost", "-addext",
           "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", key, "-out", certificate()}});
  run_ok({{"openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", signing_key}});
  write_file(state_ / "token", run_ok({{"openssl", "rand", "-hex", "16"}}).substr(0, 32));
  const std::string tokens =
      write_file(state_ / "tokens.csv", token() + ",admin,admin,system:masters\n");
  write_file(kubeconfig(),
             fmt::format(fmt::runtime(kubeconfig_text), url(), certificate().string(), token()));

  server_ = std::make_unique<Child>(Command{
      joined({peer("kube-apiserver"), "--etcd-servers=" + etcd_url, "--bind-address=127.0.0.1",
              fmt::format("--secure-port={}", port_), "--advertise-address=127.0.0.1",
              "--endpoint-reconciler-type=none", "--tls-cert-file=" + certificate().string(),
              "--tls-private-key-file=" + key, "--token-auth-file=" + tokens,
              "--service-account-issuer=" + url(), "--service-account-key-file=" + signing_key,
              "--service-account-signing-key-file=" + signing_key,
              "--service-cluster-ip-range=10.0.0.0/24"},
             flags)});
  await_ready(*server_, {"--cacert", certificate(), "-H", "Authorization: Bearer " + token(),
                         url() + "/readyz"});
}

void KubeApiserver::start_controller_manager(const std::vector<std::string>& flags) {
  manager_ = std::make_unique<Child>(Command{
      joined({peer("kube-controller-manager"), "--kubeconfig=" + kubeconfig().string(),
              "--secure-port=0", "--flex-volume-plugin-dir=" + (state_ / "plugins").string()},
             flags)});
}

std::string KubeApiserver::url() const { return fmt::format("https://127.0.0.1:{}", port_); }

std::string KubeApiserver::token() const { return read_file(state_ / "token"); }

Command KubeApiserver::kubectl(const std::vector<std::string>& words) const {
  return test::kubectl(kubeconfig(), words);
}

Command kubectl(const std::filesystem::path& kubeconfig, const std::vector<std::string>& words) {
  return {
      joined({peer("kubectl")}, words),
      {{"KUBECONFIG", kubeconfig}, {"KUBECACHEDIR", kubeconfig.parent_path() / "kubectl-cache"}}};
}

}  // namespace keelson::test
