package sim

// Stripe's objects, with the fields of the real ones. <basil> chooses between
// the shapes after and before 2025-03-31.

func stripeEnvelope(object string) string {
	return `{"id":"$eventID","object":"event","api_version":"<basil>2026-03-25.dahlia<else>2024-12-18.acacia</>",
	"created":$eventCreated,"data":{"object":` + object + `},"livemode":$live,"pending_webhooks":$owed,
	"request":{"id":<byHand>"$request"<else>null</>,"idempotency_key":null},"type":"$eventType"}`
}

const stripeCustomer = `{"id":"$customer","object":"customer","address":null,"balance":0,"created":$signedUp,
	"currency":"$currency","default_source":null,"delinquent":false,"description":null,"discount":null,"email":"$emailNow",
	"invoice_prefix":"GIFT","invoice_settings":{"custom_fields":null,"default_payment_method":"$method","footer":null,
	"rendering_options":null},"livemode":$live,"metadata":{},"name":"$name","next_invoice_sequence":1,"phone":null,
	"preferred_locales":[],"shipping":null,"tax_exempt":"none","test_clock":null}`

const stripePlan = `{"id":"$plan","object":"plan","active":true,"amount":$unit,"amount_decimal":"$unit",
	"billing_scheme":"per_unit","created":1420070400,"currency":"$currency","interval":"$interval",
	"interval_count":$intervalCount,"livemode":$live,"metadata":{},"meter":null,"nickname":null,"product":"prod_RegularGift001",
	"tiers_mode":null,"transform_usage":null,"trial_period_days":null,"usage_type":"licensed"}`

const stripePrice = `{"id":"$plan","object":"price","active":true,"billing_scheme":"per_unit","created":1420070400,
	"currency":"$currency","custom_unit_amount":null,"livemode":$live,"lookup_key":null,"metadata":{},"nickname":null,
	"product":"prod_RegularGift001","recurring":{"interval":"$interval","interval_count":$intervalCount,"meter":null,
	"trial_period_days":null,"usage_type":"licensed"},"tax_behavior":"unspecified","tiers_mode":null,
	"transform_quantity":null,"type":"recurring","unit_amount":$unit,"unit_amount_decimal":"$unit"}`

const (
	stripePeriod   = `"current_period_end":$periodEnd,"current_period_start":$periodStart,`
	stripePause    = `"pause_collection":<paused>{"behavior":"void","resumes_at":null}<else>null</>,`
	stripeMetadata = `{"crm_id":"$reference"}`
	stripeItemData = `"data":[{"id":"$item","object":"subscription_item","billing_thresholds":null,"created":$signedUp,
	<basil>` + stripePeriod + `</>"discounts":[],"metadata":{},"plan":` + stripePlan + `,"price":` + stripePrice + `,
	"quantity":$quantity,"subscription":"$subscription","tax_rates":[]}]`
)

const stripeSubscription = `{"id":"$subscription","object":"subscription","application":null,"application_fee_percent":null,
	"automatic_tax":{"disabled_reason":null,"enabled":false,"liability":null},"billing_cycle_anchor":$anchor,
	"billing_cycle_anchor_config":null,<basil>"billing_mode":{"flexible":null,"type":"classic"},</>"billing_thresholds":null,
	"cancel_at":$cancelAt,"cancel_at_period_end":$atPeriodEnd,"canceled_at":$askedAt,
	"cancellation_details":{"comment":null,"feedback":null,"reason":<asked>"$reason"<else>null</>},
	"collection_method":"charge_automatically","created":$signedUp,"currency":"$currency",<basil><else>` + stripePeriod + `</>
	"customer":<withCustomer>` + stripeCustomer + `<else>"$customer"</>,"days_until_due":null,"default_payment_method":"$method",
	"default_source":null,"default_tax_rates":[],"description":null,"discounts":[],"ended_at":$endedAt,
	"invoice_settings":{"account_tax_ids":null,"issuer":{"type":"self"}},
	"items":{"object":"list",` + stripeItemData + `,"has_more":false,"total_count":1,"url":"/v1/subscription_items?subscription=$subscription"},
	"latest_invoice":"$latestInvoice","livemode":$live,"metadata":` + stripeMetadata + `,"next_pending_invoice_item_invoice":null,
	"on_behalf_of":null,` + stripePause + `"payment_settings":{"payment_method_options":null,"payment_method_types":null,
	"save_default_payment_method":"on_subscription"},"pending_invoice_item_interval":null,"pending_setup_intent":null,
	"pending_update":null,"plan":` + stripePlan + `,"quantity":$quantity,"schedule":null,"start_date":$signedUp,"status":"$status",
	"test_clock":null,"transfer_data":null,"trial_end":$trialEnd,
	"trial_settings":{"end_behavior":{"missing_payment_method":"create_invoice"}},"trial_start":<trial>$signedUp<else>null</>}`

const stripeSubscriptionBefore = `,"previous_attributes":{$before
	<newEnd>"cancel_at":null,"cancel_at_period_end":false,"canceled_at":null,"cancellation_details":{"reason":null},</>
	<expired>"ended_at":null,</>
	<newPeriod><basil>"items":{` + stripeItemData + `},<else>` + stripePeriod + `</>"latest_invoice":"$latestInvoice",</>
	<newPlan>"items":{` + stripeItemData + `},"plan":{"id":"$plan","amount":$unit,"amount_decimal":"$unit"},</>
	<newPause>` + stripePause + `</>
	<newStatus>"status":"$status",</>$trim}`

const stripeLine = `{"id":"$line","object":"line_item","amount":$amount,"currency":"$currency",
	"description":"$quantity × Regular gift (every $intervalCount $interval)","discount_amounts":[],"discountable":true,"discounts":[],
	"invoice":"$invoice","livemode":$live,"metadata":` + stripeMetadata + `,
	<basil>"parent":{"invoice_item_details":null,"subscription_item_details":{"invoice_item":null,"proration":false,
	"proration_details":{"credited_items":null},"subscription":"$subscription","subscription_item":"$item"},
	"type":"subscription_item_details"},</>"period":{"end":$cycleEnd,"start":$cycleStart},"pretax_credit_amounts":[],
	<basil>"pricing":{"price_details":{"price":"$plan","product":"prod_RegularGift001"},"type":"price_details",
	"unit_amount_decimal":"$unit"},"quantity":$quantity,"subtotal":$amount,"taxes":[]
	<else>"plan":` + stripePlan + `,"price":` + stripePrice + `,"proration":false,"quantity":$quantity,
	"subscription":"$subscription","subscription_item":"$item","tax_amounts":[],"tax_rates":[],"type":"subscription"</>}`

const stripeInvoice = `$billed{"id":"$invoice","object":"invoice","account_country":"US","account_name":"Example Charity",
	"account_tax_ids":null,"amount_due":$amount,<basil>"amount_overpaid":0,</>"amount_paid":<basil>$amountPaid<else>$amountCharged</>,
	"amount_remaining":$amountOwed,"amount_shipping":0,"application":null,"attempt_count":$attempts,"attempted":$attempted,
	"auto_advance":<paid>false<else>true</>,"automatic_tax":{"disabled_reason":null,"enabled":false,"liability":null,"status":null},
	"automatically_finalizes_at":null,"billing_reason":"subscription_<firstCycle>create<else>cycle</>",
	<basil><else>"charge":<charged>"$latestCharge"<else>null</>,</>"collection_method":"charge_automatically","created":$openedAt,
	"currency":"$currency","custom_fields":null,"customer":"$customer","customer_address":null,"customer_email":"$email",
	"customer_name":"$name","customer_phone":null,"customer_shipping":null,"customer_tax_exempt":"none","customer_tax_ids":[],
	"default_payment_method":null,"default_source":null,"default_tax_rates":[],"description":null,"discounts":[],"due_date":null,
	"effective_at":$issuedAt,"ending_balance":0,"footer":null,"from_invoice":null,
	"hosted_invoice_url":<issued>"https://invoice.example.org/i/acct_1SimulatedCharity/$invoice/$line/$link?s=ap"<else>null</>,
	"invoice_pdf":<issued>"https://pay.example.org/invoice/acct_1SimulatedCharity/$invoice/$line/$link/pdf?s=ap"<else>null</>,
	"issuer":{"type":"self"},"last_finalization_error":null,"latest_revision":null,
	"lines":{"object":"list","data":[` + stripeLine + `],"has_more":false,"total_count":1,"url":"/v1/invoices/$invoice/lines"},
	"livemode":$live,"metadata":{},"next_payment_attempt":$nextAttempt,"number":<issued>"$reference-$serial"<else>null</>,"on_behalf_of":null,
	<basil>"parent":{"quote_details":null,"subscription_details":{"metadata":` + stripeMetadata + `,"subscription":"$subscription"},
	"type":"subscription_details"},
	<withPayments>"payments":{"object":"list","data":<payable>[` + stripeInvoicePayment + `]<else>[]</>,"has_more":false,"url":"/v1/invoice_payments"},</>
	<else>"paid":$paid,"paid_out_of_band":$outside,"payment_intent":<payable>"$intent"<else>null</>,</>
	"payment_settings":{"default_mandate":null,"payment_method_options":null,"payment_method_types":null},
	"period_end":$cycleStart,"period_start":$cycleStart,"post_payment_credit_notes_amount":0,"pre_payment_credit_notes_amount":0,
	"receipt_number":null,"rendering":null,"shipping_cost":null,"shipping_details":null,"starting_balance":0,
	"statement_descriptor":null,"status":"$invoiceStatus","status_transitions":{"finalized_at":$issuedAt,
	"marked_uncollectible_at":$writtenOffAt,"paid_at":$paidAt,"voided_at":$voidedAt},
	<basil><else>"subscription":"$subscription","subscription_details":{"metadata":` + stripeMetadata + `},</>
	"subtotal":$amount,"subtotal_excluding_tax":$amount,"test_clock":null,"total":$amount,"total_discount_amounts":[],
	"total_excluding_tax":$amount,"total_pretax_credit_amounts":[],<basil>"total_taxes"<else>"total_tax_amounts"</>:[],
	"webhooks_delivered_at":$openedAt}`

const stripeInvoiceBefore = `,"previous_attributes":{"attempt_count":$attemptsBefore
	<paid>,"amount_paid":0,"amount_remaining":$amount,"status":"$invoiceStatusBefore","status_transitions":{"paid_at":null}</>}`

const stripeInvoicePayment = `{"id":"$link","object":"invoice_payment","amount_paid":<collected>$amount<else>null</>,
	"amount_requested":$amount,"created":$issuedAt,"currency":"$currency","invoice":"$invoice","is_default":true,"livemode":$live,
	"payment":{"payment_intent":"$intent","type":"payment_intent"},"status":"$linkStatus",
	"status_transitions":{"canceled_at":$voidedAt,"paid_at":<collected>$paidAt<else>null</>}}`

const stripeInvoiceLink = `<basil><else>"invoice":<oneOff>null<else>"$invoice"</>,</>`

const stripeIntent = `{"id":"$intent","object":"payment_intent","amount":$amount,"amount_capturable":0,"amount_details":{"tip":{}},
	"amount_received":$amountCharged,"application":null,"application_fee_amount":null,"automatic_payment_methods":null,
	"canceled_at":$voidedAt,"cancellation_reason":null,"capture_method":"automatic","client_secret":null,
	"confirmation_method":"automatic","created":<oneOff>$openedAt<else>$issuedAt</>,"currency":"$currency","customer":"$customer",
	"description":"<oneOff>Donation<else>Subscription update</>",` + stripeInvoiceLink + `
	"last_payment_error":<declined>{"charge":"$payment","code":"card_declined","decline_code":"insufficient_funds",
	"message":"The card has too little money on it.","type":"card_error"}<else>null</>,
	"latest_charge":<charged>"$latestCharge"<else>null</>,"livemode":$live,"metadata":{},"next_action":null,"on_behalf_of":null,
	"payment_method":"$method","payment_method_options":{"card":{"installments":null,"mandate_options":null,"network":null,
	"request_three_d_secure":"automatic"}},"payment_method_types":["card"],"processing":null,"receipt_email":null,"review":null,
	"setup_future_usage":null,"shipping":null,"source":null,"statement_descriptor":null,"statement_descriptor_suffix":null,
	"status":"<collected>succeeded<else><voided>canceled<else>requires_payment_method</></>","transfer_data":null,"transfer_group":null}`

const stripeBalance = `{"id":"$balance","object":"balance_transaction","amount":$settled,"available_on":$paidAt,"created":$paidAt,
	"currency":"$feeCurrency","description":null,"exchange_rate":null,"fee":$fee,"fee_details":[{"amount":$fee,"application":null,
	"currency":"$feeCurrency","description":"Processing fee","type":"stripe_fee"}],"net":$net,"reporting_category":"charge",
	"source":"$payment","status":"available","type":"charge"}`

const stripeCharge = `{"id":"$payment","object":"charge","amount":$amount,"amount_captured":$amountCaptured,
	"amount_refunded":$refunded,"application":null,"application_fee":null,"application_fee_amount":null,
	"balance_transaction":<captured><withBalance>` + stripeBalance + `<else>"$balance"</><else>null</>,
	"billing_details":{"address":{"city":null,"country":"US","line1":null,"line2":null,"postal_code":"00000","state":null},
	"email":"$email","name":"$name","phone":null,"tax_id":null},"calculated_statement_descriptor":"EXAMPLE CHARITY",
	"captured":$captured,"created":$attemptedAt,"currency":"$currency","customer":"$customer",
	"description":"<oneOff>Donation<else>Subscription update</>","destination":null,"dispute":null,"disputed":$disputed,
	"failure_balance_transaction":null,"failure_code":<declined>"card_declined"<else>null</>,
	"failure_message":<declined>"The card has too little money on it."<else>null</>,"fraud_details":{},` + stripeInvoiceLink + `
	"livemode":$live,"metadata":{},"on_behalf_of":null,"order":null,"outcome":{"advice_code":null,"network_advice_code":null,
	"network_decline_code":null,"network_status":"<declined>declined<else>approved</>_by_network",
	"reason":<declined>"insufficient_funds"<else>null</>,"risk_level":"normal","risk_score":12,
	"seller_message":"The bank has answered.","type":"<declined>issuer_declined<else>authorized</>"},"paid":$captured,
	"payment_intent":"$intent","payment_method":"$method","payment_method_details":{"card":{"amount_authorized":$amountCaptured,
	"authorization_code":"000000","brand":"visa","checks":{"address_line1_check":null,"address_postal_code_check":"pass",
	"cvc_check":null},"country":"US","exp_month":12,"exp_year":2040,"extended_authorization":{"status":"disabled"},
	"fingerprint":"SimulatedCard000","funding":"credit","incremental_authorization":{"status":"unavailable"},"installments":null,
	"last4":"4242","mandate":null,"multicapture":{"status":"unavailable"},"network":"visa","network_token":{"used":false},
	"network_transaction_id":"000000000000000","overcapture":{"maximum_amount_capturable":$amount,"status":"unavailable"},
	"regulated_status":"unregulated","three_d_secure":null,"wallet":null},"type":"card"},"radar_options":{},"receipt_email":null,
	"receipt_number":null,"receipt_url":<captured>"https://pay.example.org/receipts/invoices/$payment/$balance/$link?s=ap"<else>null</>,
	"refunded":$allRefunded,"review":null,"shipping":null,"source":null,"source_transfer":null,"statement_descriptor":null,
	"statement_descriptor_suffix":null,"status":"<captured>succeeded<else><declined>failed<else>pending</></>",
	"transfer_data":null,"transfer_group":null}`

const stripeChargeBefore = `,"previous_attributes":{"amount_refunded":$refundedBefore}`

const stripeRefund = `{"id":"$refund","object":"refund","amount":$refundAmount,"balance_transaction":null,"charge":"$payment",
	"created":$refundAt,"currency":"$currency","destination_details":{"card":{"reference_status":"pending",
	"reference_type":"acquirer_reference_number","type":"refund"},"type":"card"},
	<bounced>"failure_reason":"expired_or_canceled_card",</>"metadata":{},"payment_intent":"$intent",
	"reason":"requested_by_customer","receipt_number":null,"source_transfer_reversal":null,"status":"$refundStatus",
	"transfer_reversal":null}`

const stripeRefundBefore = `,"previous_attributes":{"status":"$refundStatusBefore"}`

const stripeDispute = `{"id":"$dispute","object":"dispute","amount":$disputeAmount,"balance_transactions":[],"charge":"$payment",
	"created":$disputeAt,"currency":"$currency","enhanced_eligibility_types":[],"evidence":{"access_activity_log":null,
	"billing_address":null,"cancellation_policy":null,"cancellation_policy_disclosure":null,"cancellation_rebuttal":null,
	"customer_communication":null,"customer_email_address":"$email","customer_name":"$name","customer_purchase_ip":null,
	"customer_signature":null,"duplicate_charge_documentation":null,"duplicate_charge_explanation":null,"duplicate_charge_id":null,
	"product_description":null,"receipt":null,"refund_policy":null,"refund_policy_disclosure":null,
	"refund_refusal_explanation":null,"service_date":null,"service_documentation":null,"shipping_address":null,
	"shipping_carrier":null,"shipping_date":null,"shipping_documentation":null,"shipping_tracking_number":null,
	"uncategorized_file":null,"uncategorized_text":<contested>"The donor agreed to a regular gift."<else>null</>},
	"evidence_details":{"due_by":$respondBy,"has_evidence":<contested>true<else>false</>,"past_due":false,
	"submission_count":<contested>1<else>0</>},"is_charge_refundable":<escalated>false<else>true</>,"livemode":$live,"metadata":{},
	"payment_intent":"$intent","payment_method_details":{"card":{"brand":"visa","case_type":"<escalated>chargeback<else>inquiry</>",
	"network_reason_code":"13.2"},"type":"card"},"reason":"subscription_canceled","status":"$disputeStatus"}`

const stripeDisputeBefore = `,"previous_attributes":{"status":"$disputeStatusBefore"}`
