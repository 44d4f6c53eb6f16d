// Takes so many jobs from being added to being removed, and prints the seconds that it took, with
// three percentiles of a job's own time.
const { Queue, Worker } = require('bullmq');

const [port, count] = process.argv.slice(2).map(Number);
const connection = { host: '127.0.0.1', port };
const queue = new Queue('jobs', { connection, defaultJobOptions: { removeOnComplete: true } });
const worker = new Worker('jobs', async (job) => job.data.body.length, { connection, concurrency: 50 });
const now = () => performance.now() / 1000;
const add = () => queue.add('resize', { body: 'x'.repeat(64), addedAt: now() });

const [start, lives] = [now(), []];
worker.on('completed', (job) => {
  if (lives.push(now() - job.data.addedAt) < count) return add();
  lives.sort((a, b) => a - b);
  console.log(JSON.stringify([now() - start, ...[0.5, 0.95, 0.99].map((part) => lives[Math.floor(part * count)])]));
  process.exit(0);
});
for (let added = 0; added < 50; added++) add();
