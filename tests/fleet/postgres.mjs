// A throw-away cluster of Debian's PostgreSQL, on loopback.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65534;

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export class Cluster {
  #bin = `${VERSIONS}/${Math.max(...readdirSync(VERSIONS).map(Number))}/bin`;
  #folder = mkdtempSync(`${tmpdir()}/tenter-postgres-`);
  // PostgreSQL refuses to run as root.
  #as = { cwd: this.#folder, ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }) };
  #databases = 0;

  static async create(settings = {}) {
    const cluster = new Cluster();
    if (cluster.#as.uid) chownSync(cluster.#folder, NOBODY, NOBODY);
    execFileSync(`${cluster.#bin}/initdb`, ['-D', 'data', '-U', 'tenter', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N'],
      cluster.#as);
    writeFileSync(`${cluster.#folder}/data/pg_hba.conf`,
      'host all plain 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n');
    cluster.port = await freePort();
    cluster.settings = { port: cluster.port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
    await cluster.start();
    return cluster;
  }

  url(database, port = this.port) {
    return `postgresql://tenter@127.0.0.1:${port}/${database}`;
  }

  async sql(database, text) {
    const { stdout } = await promisify(execFile)(`${this.#bin}/psql`, ['-XAtq', '-c', text, this.url(database)],
      { maxBuffer: 2 ** 28 });
    return stdout.trim();
  }

  async newDatabase() {
    const name = `fleet${++this.#databases}`;
    await this.sql('postgres', `CREATE DATABASE ${name}`);
    return name;
  }

  async start() {
    const flags = Object.entries(this.settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    this.server = spawn(`${this.#bin}/postgres`, ['-D', 'data', ...flags],
      { ...this.#as, stdio: ['ignore', 'ignore', openSync(`${this.#folder}/log`, 'a')] });
    while (!await this.sql('postgres', 'SELECT 1').catch(() => '')) {
      if (this.server.exitCode !== null) throw new Error(this.log());
      await sleep(30);
    }
  }

  /** It then answers, and refuses writes. */
  async becomeStandby() {
    await this.stop();
    writeFileSync(`${this.#folder}/data/standby.signal`, '');
    await this.start();
  }

  /** A crash leaves the next start to replay the log. */
  async stop({ crash = false } = {}) {
    if (this.server.kill(crash ? 'SIGQUIT' : 'SIGINT')) await once(this.server, 'exit');
  }

  log() {
    return readFileSync(`${this.#folder}/log`, 'utf8');
  }

  async remove() {
    await this.stop({ crash: true });
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
