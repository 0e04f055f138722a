// @ts-check
// Stripe Sync Engine behind the thinnest HTTP server that Node has.
// Usage: node server.cjs PORT DATABASE_URL WEBHOOK_SECRET
'use strict'

const http = require('node:http')
// The package's ES module cannot find its migrations, and does not say so.
const { StripeSync, runMigrations } = require('@supabase/stripe-sync-engine')

const [port, databaseUrl, stripeWebhookSecret] = process.argv.slice(2)

const sync = new StripeSync({
  schema: 'stripe',
  // Twice the default, so that PostgreSQL has more commits to share each fsync.
  poolConfig: { connectionString: databaseUrl, max: 20 },
  stripeWebhookSecret,
  stripeSecretKey: 'sk_test_unused',
  autoExpandLists: false,
  backfillRelatedEntities: false,
  revalidateObjectsViaStripeApi: [],
})
// With the API client cut down to its signature check, a call fails the run
// instead of leaving the machine.
sync.stripe = /** @type {typeof sync.stripe} */ ({ webhooks: sync.stripe.webhooks })

/**
 * Answers the benchmark's check with the IDs of all subscriptions and invoices.
 * @returns {Promise<string>}
 */
async function storedIds() {
  const { rows } = await sync.postgresClient.query(
    'select id from stripe.subscriptions union all select id from stripe.invoices',
  )
  return JSON.stringify(rows.map((/** @type {{id: string}} */ row) => row.id))
}

/**
 * @param {http.IncomingMessage} request
 * @param {Buffer} body
 * @returns {Promise<string>}
 */
async function handle(request, body) {
  if (request.url === '/readyz') return '{}'
  if (request.url === '/ids') return storedIds()
  await sync.processWebhook(body, String(request.headers['stripe-signature']))
  return '{"received":true}'
}

/**
 * @param {http.ServerResponse} response
 * @param {number} status
 * @param {string} body
 * @returns {void}
 */
function answer(response, status, body) {
  response.writeHead(status, { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(body) })
  response.end(body)
}

/** @returns {Promise<void>} */
async function main() {
  await runMigrations({ databaseUrl, schema: 'stripe' })
  // A failed migration throws nothing, so prove that the tables are there.
  await storedIds()
  // Every subscription event searches this column, which ships without an index.
  await sync.postgresClient.query('create index on stripe.subscription_items (subscription)')
  http
    .createServer({ keepAliveTimeout: 0 }, (request, response) => {
      /** @type {Buffer[]} */
      const chunks = []
      request.on('data', (chunk) => chunks.push(chunk))
      request.on('end', () =>
        handle(request, Buffer.concat(chunks)).then(
          (body) => answer(response, 200, body),
          (error) => answer(response, 500, JSON.stringify({ error: String(error) })),
        ),
      )
    })
    .listen(Number(port), '127.0.0.1')
}

main()
